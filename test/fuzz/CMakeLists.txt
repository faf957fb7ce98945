# The runtime's tests under sanitizers, and libFuzzer targets. They instrument
# only the runtime and the parsers' own files, and are not part of `all`:
# `tools/dev test` builds `sanitized`.

set(memory_checks -fsanitize=address,undefined -fno-sanitize-recover=all)
set(coverage -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)

# An object library of `original`'s sources, built with the flags that follow.
function(rabbet_instrumented name original)
  get_target_property(folder ${original} SOURCE_DIR)
  get_target_property(sources ${original} SOURCES)
  list(FILTER sources EXCLUDE REGEX TARGET_OBJECTS)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(${name} OBJECT ${sources})
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET ${name} PROPERTY ${property}
      $<TARGET_PROPERTY:${original},${property}>)
  endforeach()
  # The original sets this on one source, which holds only in its own folder.
  target_compile_definitions(${name} PRIVATE RABBET_VERSION="${PROJECT_VERSION}")
  # Unoptimised, it builds several times faster, and no access is dropped.
  target_compile_options(${name} PRIVATE -O0 -gline-tables-only ${ARGN})
  # One entry for each source is enough for clang-tidy.
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(sanitized)

function(rabbet_sanitized_tests name)
  rabbet_instrumented(${name}-base rabbet-base ${ARGN})
  rabbet_instrumented(${name}-runtime rabbet-runtime-static ${ARGN})
  rabbet_instrumented(${name}-npz rabbet-npz ${ARGN})
  rabbet_instrumented(${name}-tests rabbet-runtime-test ${ARGN})
  add_executable(runtime-test-${name})
  target_link_libraries(runtime-test-${name} PRIVATE ${name}-base ${name}-runtime
    ${name}-npz ${name}-tests GTest::gtest_main Threads::Threads ZLIB::ZLIB)
  target_link_options(runtime-test-${name} PRIVATE ${ARGN})
  # That brings the models and modules that the tests load.
  add_dependencies(runtime-test-${name} rabbet-runtime-test)
  add_dependencies(sanitized runtime-test-${name})
endfunction()

rabbet_sanitized_tests(asan ${memory_checks} ${coverage})
rabbet_sanitized_tests(tsan -fsanitize=thread)

# In a fuzzer, these copies take the place of those in the compiler's library.
set(parsers
  Import/ONNX/ModelFile.cpp
  Import/ONNX/ModelScan.cpp
  Import/ONNX/Node.cpp
  Import/ONNX/NodeOrder.cpp
  Import/ONNX/Signature.cpp
  Import/ONNX/Tensors.cpp
  Pipeline/InputShapes.cpp
  Support/Json.cpp
  Target/TargetParser.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/lib/)
add_library(asan-parsers OBJECT ${parsers})
target_link_libraries(asan-parsers PUBLIC
  rabbet-compiler rabbet-runtime-static rabbet-onnx-schema)
target_compile_options(asan-parsers PRIVATE -fno-exceptions -O0
  -gline-tables-only ${memory_checks} ${coverage}
  "SHELL:-Xclang -fno-pch-timestamp")
target_precompile_headers(asan-parsers PRIVATE
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/IR/DialectImplementation.h>
  <llvm/ADT/StringExtras.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <llvm/Support/JSON.h>)
set_target_properties(asan-parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(asan-parsers rabbet-compiler)

# rabbet_fuzzer(name SOURCES A.cpp ... LIBRARIES ...) builds fuzz-<name>.
function(rabbet_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_executable(fuzz-${name} ${ARG_SOURCES})
  target_compile_options(fuzz-${name} PRIVATE -O0)
  target_link_libraries(fuzz-${name} PRIVATE ${ARG_LIBRARIES})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer ${memory_checks})
  add_dependencies(sanitized fuzz-${name})
endfunction()

rabbet_fuzzer(arrays SOURCES Arrays.cpp
  LIBRARIES asan-base asan-npz rabbet-module ZLIB::ZLIB)
rabbet_fuzzer(artifact SOURCES Artifact.cpp
  LIBRARIES asan-base asan-runtime rabbet-module rabbet-xxhash)
rabbet_fuzzer(target SOURCES Target.cpp LIBRARIES asan-parsers)
rabbet_fuzzer(shapes SOURCES Shapes.cpp LIBRARIES asan-parsers)
rabbet_fuzzer(importer SOURCES Importer.cpp ModelMutator.cpp
  LIBRARIES asan-parsers)
