rabbet_compiler_sources(
  Cancellation.cpp
  ElementTypes.cpp
  Errors.cpp
  IRFiles.cpp
  Json.cpp
  NodeLocation.cpp
  Weights.cpp)
