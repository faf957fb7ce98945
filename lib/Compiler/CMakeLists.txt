rabbet_compiler_sources(OptMain.cpp Registration.cpp)
