add_subdirectory(bench)
add_subdirectory(rabbet)
add_subdirectory(rabbet-opt)
