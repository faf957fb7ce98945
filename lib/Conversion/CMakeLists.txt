add_subdirectory(TIRToLLVM)
