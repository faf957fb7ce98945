rabbet_compiler_sources(
  CrashReproducer.cpp
  IRVersion.cpp
  Instruments.cpp
  PassContext.cpp
  PassRunner.cpp
  PassTable.cpp
  Pipeline.cpp)
