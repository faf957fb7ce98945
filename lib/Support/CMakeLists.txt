rabbet_compiler_sources(Errors.cpp IRFiles.cpp Json.cpp NodeLocation.cpp Weights.cpp)
