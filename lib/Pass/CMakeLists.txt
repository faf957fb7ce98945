rabbet_compiler_sources(
  Instruments.cpp
  PassContext.cpp
  PassRunner.cpp
  PassTable.cpp
  Pipeline.cpp)
