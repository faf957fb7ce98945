add_library(mock-plugin MODULE Plugin.cpp)
target_link_libraries(mock-plugin PRIVATE rabbet-compiler)
target_compile_options(mock-plugin PRIVATE -O0)

add_library(rabbet-module-mock MODULE Module.cpp)
target_link_libraries(rabbet-module-mock PRIVATE rabbet-runtime)
