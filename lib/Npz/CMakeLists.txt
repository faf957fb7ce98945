find_package(ZLIB REQUIRED)

add_library(rabbet-npz STATIC Npy.cpp Npz.cpp Zip.cpp)
set_target_properties(rabbet-npz PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(rabbet-npz PUBLIC rabbet-runtime-static PRIVATE ZLIB::ZLIB)
target_compile_options(rabbet-npz PRIVATE -fno-exceptions
  $<$<CONFIG:Release>:-O2>)

if(TARGET rabbet-compiler)
  target_link_libraries(rabbet-compiler PRIVATE rabbet-npz)
endif()
