find_package(GTest REQUIRED)

# rabbet_unit_test(name SOURCES A.cpp ... LIBRARIES rabbet-compiler ...)
# builds a GoogleTest program in this folder of the build, and has CTest run it.
function(rabbet_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gtest_main)
  # Optimising the expansions of GoogleTest's macros only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/unit)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_subdirectory(Compiler)
add_subdirectory(Graph)
add_subdirectory(Runtime)
rabbet_unit_test(emission-test SOURCES Backend/EmissionTest.cpp
  LIBRARIES rabbet-compiler rabbet-runtime-static)
