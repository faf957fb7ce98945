rabbet_compiler_sources(Compile.cpp Support.cpp TargetKind.cpp)

add_subdirectory(Runtime)
