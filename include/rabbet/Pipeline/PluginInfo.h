// What `RABBET_PLUGIN` puts in a plugin, and `Registry::loadPlugin` reads.

#ifndef RABBET_PIPELINE_PLUGININFO_H
#define RABBET_PIPELINE_PLUGININFO_H

#include "llvm/Support/Error.h"

/// The version is read from the file before any of the plugin's code can run,
/// so this name never changes.
#define RABBET_PLUGIN_VERSION_SECTION ".rabbet_version"

namespace rabbet {

class Registry;

struct PluginInfo {
  /// Called once for each registry that loads the plugin.
  llvm::Error (*addTo)(Registry &);
};

} // namespace rabbet

#endif // RABBET_PIPELINE_PLUGININFO_H
