rabbet_compiler_sources(
  Arithmetic.cpp
  Builder.cpp
  Functions.cpp
  HostOps.cpp
  ModuleAttributes.cpp
  TIRToLLVM.cpp)
