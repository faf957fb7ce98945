rabbet_compiler_sources(NodeLocation.cpp Weights.cpp)
