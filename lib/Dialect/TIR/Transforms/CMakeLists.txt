rabbet_compiler_sources(
  BlobUses.cpp
  BufferPacking.cpp
  InsertCopies.cpp
  MergeKernels.cpp
  PlanDeviceMemory.cpp
  PlanMemory.cpp)
