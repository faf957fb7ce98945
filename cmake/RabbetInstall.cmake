# Installs the tools, the libraries, a pkg-config file and a CMake package:
# `find_package(Rabbet)` gives Rabbet::runtime and Rabbet::runtime-static for
# applications, Rabbet::module for runtime modules and Rabbet::compiler for
# plugins. The folder can be moved afterwards.

include(CMakePackageConfigHelpers)

set(package lib/cmake/Rabbet)

foreach(name runtime runtime-static module)
  set_target_properties(rabbet-${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS rabbet-${name} EXPORT RabbetRuntime
    DESTINATION lib INCLUDES DESTINATION include)
endforeach()
install(TARGETS rabbet rabbet-run DESTINATION bin)
install(DIRECTORY include/rabbet-c DESTINATION include)
install(EXPORT RabbetRuntime NAMESPACE Rabbet:: DESTINATION ${package})

# What a C program must add to the static library.
set(static_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM static_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
target_link_libraries(rabbet-runtime-static INTERFACE
  "$<INSTALL_INTERFACE:${static_libraries}>")
list(APPEND static_libraries ${CMAKE_DL_LIBS})
list(TRANSFORM static_libraries PREPEND -l)
list(JOIN static_libraries " " static_libraries)
configure_file(cmake/rabbet-runtime.pc.in rabbet-runtime.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rabbet-runtime.pc DESTINATION lib/pkgconfig)

configure_file(cmake/RabbetConfig.cmake.in package/RabbetConfig.cmake @ONLY)
write_basic_package_version_file(package/RabbetConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})

if(NOT RABBET_COMPILER)
  return()
endif()

set_target_properties(rabbet-compiler PROPERTIES EXPORT_NAME compiler)
target_compile_features(rabbet-compiler INTERFACE cxx_std_20)
set_target_properties(rabbet-compiler rabbet-opt rabbet-lsp-server PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib"
  INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS rabbet-opt rabbet-lsp-server DESTINATION bin)
install(TARGETS rabbet-compiler EXPORT RabbetCompilerTargets
  DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/rabbet ${PROJECT_BINARY_DIR}/include/rabbet
  DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE)
install(EXPORT RabbetCompilerTargets NAMESPACE Rabbet:: DESTINATION ${package})
