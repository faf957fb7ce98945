rabbet_compiler_sources(PackWeights.cpp Schedule.cpp)
