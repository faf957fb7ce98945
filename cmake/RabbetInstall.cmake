# Installs the tools, the libraries and a CMake package: `find_package(Rabbet)`
# gives Rabbet::compiler for plugins, Rabbet::module for runtime modules and
# Rabbet::runtime for applications.

include(CMakePackageConfigHelpers)

set_target_properties(rabbet-compiler PROPERTIES EXPORT_NAME compiler)
set_target_properties(rabbet-runtime PROPERTIES EXPORT_NAME runtime)
set_target_properties(rabbet-module PROPERTIES EXPORT_NAME module)
target_compile_features(rabbet-compiler INTERFACE cxx_std_20)
set_target_properties(rabbet-compiler rabbet-opt rabbet-lsp-server PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib"
  INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS rabbet rabbet-opt rabbet-lsp-server DESTINATION bin)
install(TARGETS rabbet-runtime rabbet-module EXPORT RabbetRuntime
  DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS rabbet-compiler EXPORT RabbetCompilerTargets
  DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/rabbet include/rabbet-c ${PROJECT_BINARY_DIR}/include/rabbet
  DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE)

install(EXPORT RabbetRuntime NAMESPACE Rabbet:: DESTINATION lib/cmake/Rabbet)
install(EXPORT RabbetCompilerTargets NAMESPACE Rabbet:: DESTINATION lib/cmake/Rabbet)
configure_file(cmake/RabbetConfig.cmake.in package/RabbetConfig.cmake @ONLY)
write_basic_package_version_file(package/RabbetConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION lib/cmake/Rabbet)
