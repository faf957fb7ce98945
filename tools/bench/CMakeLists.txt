find_package(Threads REQUIRED)

add_executable(fma-peak FmaPeak.cpp)
target_link_libraries(fma-peak PRIVATE Threads::Threads)
target_compile_options(fma-peak PRIVATE -O2 -ffp-contract=fast)
if(NOT CMAKE_CROSSCOMPILING)
  target_compile_options(fma-peak PRIVATE -march=native)
endif()
add_subdirectory(threads)
