// A plugin is a shared library that links to the compiler and defines:
//
//   static llvm::Error addToRabbet(rabbet::Registry &registry) { ... }
//   RABBET_PLUGIN(addToRabbet)

#ifndef RABBET_COMPILER_PLUGIN_H
#define RABBET_COMPILER_PLUGIN_H

#include "rabbet/Compiler/Registry.h"
#include "rabbet/Compiler/Version.h"

namespace rabbet {

struct PluginInfo {
  /// Called once for each registry that loads the plugin.
  llvm::Error (*addTo)(Registry &);
};

} // namespace rabbet

/// The version is read from the file before any of the plugin's code can run,
/// so this name never changes.
#define RABBET_PLUGIN_VERSION_SECTION ".rabbet_version"

#define RABBET_PLUGIN(function)                                                \
  extern "C" __attribute__((visibility("default"),                             \
                            section(RABBET_PLUGIN_VERSION_SECTION)))           \
  const char rabbetPluginVersion[] = RABBET_COMPILER_VERSION;                  \
  extern "C" __attribute__((visibility("default")))                            \
  const ::rabbet::PluginInfo rabbetPlugin = {function};

#endif // RABBET_COMPILER_PLUGIN_H
