rabbet_compiler_sources(Contraction.cpp Device.cpp Dialect.cpp Emitter.cpp Host.cpp Index.cpp Kernel.cpp)
