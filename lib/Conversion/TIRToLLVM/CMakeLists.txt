rabbet_compiler_sources(
  Arithmetic.cpp
  Builder.cpp
  DeviceOps.cpp
  Functions.cpp
  HostOps.cpp
  ModuleAttributes.cpp
  TIRToLLVM.cpp)
