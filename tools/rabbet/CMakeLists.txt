# Not linked to the compiler: it opens that only to compile.
find_package(nlohmann_json 3.10 REQUIRED)

add_executable(rabbet
  Compiler.cpp
  Console.cpp
  Elements.cpp
  Feed.cpp
  Inspect.cpp
  Main.cpp
  Options.cpp
  Report.cpp
  Run.cpp)
target_link_libraries(rabbet PRIVATE
  rabbet-npz rabbet-runtime-static nlohmann_json::nlohmann_json)
target_compile_options(rabbet PRIVATE -fno-exceptions $<$<CONFIG:Release>:-O1>)
set_target_properties(rabbet PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/../lib")
if(TARGET rabbet-compiler)
  add_dependencies(rabbet rabbet-compiler)
endif()
if(TARGET rabbet-module-dnnl)
  add_dependencies(rabbet rabbet-module-dnnl)
endif()
