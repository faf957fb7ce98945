add_executable(rabbet-opt rabbet-opt.cpp)
target_link_libraries(rabbet-opt PRIVATE rabbet-compiler)
