# Only `tools/dev lint` builds it, since it needs Clang's own headers.
add_library(tidy-scope MODULE EXCLUDE_FROM_ALL TidyScope.cpp)
target_include_directories(tidy-scope SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(tidy-scope PRIVATE -O0)
