find_package(Protobuf REQUIRED)

# The classes get a namespace of ours and stay hidden, so that they cannot meet
# those of onnx or onnxruntime in the same process.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS onnx-ml.proto)
file(READ onnx-ml.proto schema)
string(REPLACE "package onnx;" "package rabbet.onnx.proto;" schema "${schema}")
set(folder ${PROJECT_BINARY_DIR}/include/rabbet/Import/ONNX)
file(CONFIGURE OUTPUT ${folder}/onnx-ml.proto CONTENT "${schema}" @ONLY)

add_custom_command(OUTPUT ${folder}/onnx-ml.pb.cc ${folder}/onnx-ml.pb.h
  COMMAND protobuf::protoc --cpp_out=. onnx-ml.proto
  WORKING_DIRECTORY ${folder}
  DEPENDS ${folder}/onnx-ml.proto
  COMMENT "Generating the ONNX schema's classes")

add_library(rabbet-onnx-schema STATIC ${folder}/onnx-ml.pb.cc)
set_target_properties(rabbet-onnx-schema PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_options(rabbet-onnx-schema PRIVATE -w $<$<CONFIG:Release>:-O1>)
target_link_libraries(rabbet-onnx-schema PUBLIC protobuf::libprotobuf-lite)
target_link_libraries(rabbet-compiler PRIVATE rabbet-onnx-schema)
