find_package(Threads REQUIRED)

add_executable(roofline Roofline.cpp)
target_link_libraries(roofline PRIVATE Threads::Threads)
target_compile_options(roofline PRIVATE -O2 -ffp-contract=fast)
if(NOT CMAKE_CROSSCOMPILING)
  target_compile_options(roofline PRIVATE -march=native)
endif()
add_subdirectory(threads)
