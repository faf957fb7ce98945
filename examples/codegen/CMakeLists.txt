cmake_minimum_required(VERSION 3.25)
project(RabbetExampleCodegen LANGUAGES C CXX)

find_package(Rabbet REQUIRED)

# For the machine that compiles: `--load-plugin libcgen-plugin.so`.
add_library(cgen-plugin MODULE Codegen.cpp)
target_link_libraries(cgen-plugin PRIVATE Rabbet::compiler)

# For the machine that runs. It needs one header, and no LLVM.
add_library(rabbet-module-cgen MODULE Module.c)
target_link_libraries(rabbet-module-cgen PRIVATE Rabbet::module ${CMAKE_DL_LIBS})
