cmake_minimum_required(VERSION 3.25)
project(Rabbet VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
add_compile_options(-Wall -Wextra -Wno-unused-parameter)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(RabbetCompiler)

add_subdirectory(include/rabbet)
add_subdirectory(lib)
add_subdirectory(tools)
include(RabbetInstall)

add_custom_target(reference
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR}
    -P ${PROJECT_SOURCE_DIR}/cmake/Reference.cmake
  DEPENDS rabbet-compiler
  COMMENT "Refreshing docs/reference")

option(RABBET_PYTHON "Build the Python package" ON)
if(RABBET_PYTHON)
  add_subdirectory(python)
endif()

enable_testing()
add_subdirectory(test)
