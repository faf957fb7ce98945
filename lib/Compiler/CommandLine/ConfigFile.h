// Flags from a JSON file, in `tvmc`'s format.

#ifndef RABBET_LIB_COMPILER_COMMANDLINE_CONFIGFILE_H
#define RABBET_LIB_COMPILER_COMMANDLINE_CONFIGFILE_H

#include "llvm/Support/Error.h"

#include <vector>

namespace rabbet::cli {

struct ConfigEntry {
  /// The flag that the entry stands for.
  std::string key;
  std::string value;
};

struct ConfigFile {
  std::string path;
  std::vector<ConfigEntry> entries;
};

/// `name` is a path, or that of `name`.json in `$TVM_CONFIGS_JSON_DIR` or
/// `configs`.
llvm::Expected<ConfigFile> readConfigFile(llvm::StringRef name);

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_CONFIGFILE_H
