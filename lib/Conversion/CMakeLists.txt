add_subdirectory(GraphToTIR)
add_subdirectory(TIRToLLVM)
