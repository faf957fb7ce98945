#ifndef RABBET_LIB_COMPILER_CACHEFOLDER_H
#define RABBET_LIB_COMPILER_CACHEFOLDER_H

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

namespace rabbet {

/// `name` in `RABBET_CACHE_DIR`, or else in the user's cache. It need not
/// exist, and is empty if there is no home.
inline std::string getCacheFolder(llvm::StringRef name) {
  namespace sys = llvm::sys;
  llvm::SmallString<128> path(
      sys::Process::GetEnv("RABBET_CACHE_DIR").value_or(""));
  if (path.empty()) {
    if (!sys::path::cache_directory(path))
      return {};
    sys::path::append(path, "rabbet");
  }
  sys::path::append(path, name);
  return std::string(path);
}

} // namespace rabbet

#endif // RABBET_LIB_COMPILER_CACHEFOLDER_H
