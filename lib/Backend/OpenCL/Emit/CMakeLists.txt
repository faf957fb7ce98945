rabbet_compiler_sources(Emit.cpp)
