rabbet_compiler_sources(
  BlobUses.cpp
  BufferPacking.cpp
  MergeKernels.cpp
  PlanMemory.cpp)
