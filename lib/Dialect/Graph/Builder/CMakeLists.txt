rabbet_compiler_sources(
  Emitter.cpp
  Formulas.cpp
  Window.cpp)
