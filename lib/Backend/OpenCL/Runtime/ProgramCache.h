// Built programs on disk. It is only a cache: without a folder that can be
// written to, or with a damaged entry, the program is built again.

#ifndef RABBET_LIB_BACKEND_OPENCL_RUNTIME_PROGRAMCACHE_H
#define RABBET_LIB_BACKEND_OPENCL_RUNTIME_PROGRAMCACHE_H

#include <filesystem>
#include <string>

namespace rabbet::opencl {

class CacheEntry {
public:
  /// `key` holds all that the binary depends on.
  explicit CacheEntry(std::string_view key);

  /// Empty if there is none.
  std::string read() const;

  /// Makes the folder if need be.
  bool canWrite() const;
  void write(std::string binary) const;

private:
  /// Empty if the user has no folder for caches.
  std::filesystem::path path;
};

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_RUNTIME_PROGRAMCACHE_H
