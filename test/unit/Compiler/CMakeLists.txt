rabbet_unit_test(rabbet-driver-test
  SOURCES CompileTest.cpp PartitionTest.cpp PassContextTest.cpp TargetTest.cpp
  LIBRARIES rabbet-compiler)
target_compile_definitions(rabbet-driver-test PRIVATE
  DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")
