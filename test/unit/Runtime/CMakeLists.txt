# Stands in for generated code, so that the runtime is tested on its own.
add_library(rabbet-test-model MODULE TestModel.cpp)
target_include_directories(rabbet-test-model PRIVATE
  ${PROJECT_SOURCE_DIR}/include)
set_target_properties(rabbet-test-model PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(rabbet-module-probe MODULE ProbeModule.cpp)
target_link_libraries(rabbet-module-probe PRIVATE rabbet-module)
set_target_properties(rabbet-module-probe PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

rabbet_unit_test(rabbet-runtime-test
  SOURCES
    ArtifactTest.cpp
    DiskCacheTest.cpp
    ExecutorTest.cpp
    Fixtures.cpp
    ModulesTest.cpp
    NpzTest.cpp
    SessionTest.cpp
    SystemTest.cpp
  LIBRARIES rabbet-npz rabbet-runtime-static rabbet-xxhash)
target_include_directories(rabbet-runtime-test PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_compile_definitions(rabbet-runtime-test PRIVATE
  TEST_MODEL_PATH="$<TARGET_FILE:rabbet-test-model>"
  PROBE_MODULE_PATH="$<TARGET_FILE:rabbet-module-probe>")
add_dependencies(rabbet-runtime-test rabbet-module-probe rabbet-test-model)

# Plain C against the shared library. test/e2e/test_run.py runs it.
add_executable(rabbet-c-example ${PROJECT_SOURCE_DIR}/examples/c/run.c)
target_link_libraries(rabbet-c-example PRIVATE rabbet-runtime)
set_target_properties(rabbet-c-example PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
