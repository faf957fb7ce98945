rabbet_compiler_sources(
  Builder.cpp
  CompiledModel.cpp
  InputShapes.cpp
  Module.cpp
  Pipelines.cpp
  Registry.cpp
  Resume.cpp)
