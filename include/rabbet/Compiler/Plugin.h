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
  /// It stays first in every version: the rest is C++, whose layout may change.
  const char *rabbetVersion;

  /// Called once for each registry that loads the plugin.
  llvm::Error (*addTo)(Registry &);
};

} // namespace rabbet

#define RABBET_PLUGIN(function)                                                \
  extern "C" __attribute__((visibility("default")))                            \
  const ::rabbet::PluginInfo rabbetPlugin = {::rabbet::version, function};

#endif // RABBET_COMPILER_PLUGIN_H
