# What the compiler, the runtime and its modules share. It holds no LLVM. Its
# names are in the namespace `rabbet::runtime`, whose interface is made of them;
# only the flag parser is in `rabbet::cli`.
add_library(rabbet-base STATIC
  Array.cpp
  Buffer.cpp
  Description.cpp
  DescriptionJson.cpp
  DiskCache.cpp
  FileFormats.cpp
  Files.cpp
  Flags.cpp
  Protobuf.cpp
  Spelling.cpp
  System.cpp
  Tensor.cpp
  Text.cpp)
set_target_properties(rabbet-base PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(rabbet-base PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(rabbet-base PRIVATE rabbet-json rabbet-xxhash)
target_compile_options(rabbet-base PRIVATE -fno-exceptions
  $<$<CONFIG:Release>:-O2>)
