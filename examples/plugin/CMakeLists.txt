cmake_minimum_required(VERSION 3.25)
project(RabbetExamplePlugin LANGUAGES CXX)

find_package(Rabbet REQUIRED)

add_library(example-plugin MODULE Plugin.cpp)
target_link_libraries(example-plugin PRIVATE Rabbet::compiler)
