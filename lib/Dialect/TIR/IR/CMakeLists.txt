rabbet_compiler_sources(Contraction.cpp Dialect.cpp Emitter.cpp Host.cpp Index.cpp Kernel.cpp)
