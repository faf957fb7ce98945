cmake_minimum_required(VERSION 3.25)
project(RabbetExampleC LANGUAGES C)

find_package(Rabbet REQUIRED COMPONENTS runtime)

add_executable(run run.c)
target_link_libraries(run PRIVATE Rabbet::runtime)

add_executable(run-static run.c)
target_link_libraries(run-static PRIVATE Rabbet::runtime-static)
