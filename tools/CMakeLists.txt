add_subdirectory(bench)
add_subdirectory(rabbet-opt)
