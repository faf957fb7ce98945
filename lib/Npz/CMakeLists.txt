add_library(rabbet-npz STATIC
  Deflate.cpp Fit.cpp Npy.cpp Npz.cpp OnnxTensor.cpp Zip.cpp)
set_target_properties(rabbet-npz PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(rabbet-npz PUBLIC rabbet-base)
target_compile_options(rabbet-npz PRIVATE -fno-exceptions
  $<$<CONFIG:Release>:-O2>)

# A board's toolchain need not have zlib.
if(CMAKE_CROSSCOMPILING)
  find_package(ZLIB QUIET)
else()
  find_package(ZLIB REQUIRED)
endif()
if(ZLIB_FOUND)
  target_link_libraries(rabbet-npz PRIVATE ZLIB::ZLIB)
  target_compile_definitions(rabbet-npz PRIVATE RABBET_HAS_ZLIB)
else()
  message(STATUS "Found no zlib, so compressed .npz files will be refused")
endif()

if(TARGET rabbet-compiler)
  target_link_libraries(rabbet-compiler PRIVATE rabbet-npz)
endif()
