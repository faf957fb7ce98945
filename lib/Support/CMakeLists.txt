rabbet_compiler_sources(Errors.cpp NodeLocation.cpp Weights.cpp)
