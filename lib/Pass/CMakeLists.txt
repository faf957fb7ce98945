rabbet_compiler_sources(
  CrashReproducer.cpp
  Instruments.cpp
  PassContext.cpp
  PassRunner.cpp
  PassTable.cpp
  Pipeline.cpp)
