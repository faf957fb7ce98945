rabbet_compiler_sources(
  BufferPacking.cpp
  MergeKernels.cpp
  PlanMemory.cpp)
