rabbet_compiler_sources(
  ElementTypes.cpp
  Errors.cpp
  IRFiles.cpp
  Json.cpp
  NodeLocation.cpp
  Weights.cpp)
