rabbet_compiler_sources(Contraction.cpp Dialect.cpp Host.cpp Kernel.cpp)
