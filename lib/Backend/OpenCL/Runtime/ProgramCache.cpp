#include "ProgramCache.h"

#include "rabbet/Base/Files.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace fs = std::filesystem;

namespace rabbet::opencl {
namespace {

/// Past this, the entries that were used longest ago are removed.
constexpr uintmax_t maxCacheBytes = uintmax_t{256} << 20;
constexpr std::string_view extension = ".bin";
constexpr size_t digestLength = 2 * sizeof(XXH128_canonical_t);

std::string getDigest(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  std::string text;
  for (unsigned char byte : hash.digest)
    for (int shift : {4, 0})
      text += "0123456789abcdef"[byte >> shift & 15];
  return text;
}

fs::path findFolder() {
  for (auto [variable, below] : {std::pair("RABBET_CACHE_DIR", "opencl"),
                                 std::pair("XDG_CACHE_HOME", "rabbet/opencl"),
                                 std::pair("HOME", ".cache/rabbet/opencl")})
    if (const char *value = secure_getenv(variable); value && *value)
      return fs::path(value) / below;
  return {};
}

/// A driver's binary may be native code, so nobody else may have put it there.
bool isPrivate(const fs::path &folder) {
  struct stat status;
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         !(status.st_mode & (S_IWGRP | S_IWOTH));
}

void evict(const fs::path &folder) {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    std::error_code gone;
    uintmax_t bytes = next->file_size(gone);
    if (!gone && next->path().extension() == extension)
      entries.emplace_back(next->last_write_time(gone), bytes, next->path());
  }
  std::ranges::sort(entries, std::greater());
  uintmax_t total = 0;
  for (const auto &[time, bytes, path] : entries)
    if ((total += bytes) > maxCacheBytes)
      fs::remove(path, error);
}

} // namespace

CacheEntry::CacheEntry(std::string_view key) : path(findFolder()) {
  if (!path.empty())
    path /= getDigest(key).append(extension);
}

/// Drivers crash on a damaged binary, so a digest follows it.
std::string CacheEntry::read() const {
  if (!isPrivate(path.parent_path()))
    return {};
  auto file = runtime::FileContents::open(path);
  if (!file.ok() || file->bytes().size() < digestLength)
    return {};
  std::string_view contents(file->bytes().data(), file->bytes().size());
  std::string_view binary = contents.substr(0, contents.size() - digestLength);
  if (!contents.ends_with(getDigest(binary)))
    return {};
  std::error_code readOnly;
  fs::last_write_time(path, fs::file_time_type::clock::now(), readOnly);
  return std::string(binary);
}

bool CacheEntry::canWrite() const {
  std::error_code error;
  fs::path folder = path.parent_path();
  if (fs::create_directories(folder, error))
    fs::permissions(folder, fs::perms::owner_all, error);
  return isPrivate(folder) && access(folder.c_str(), W_OK) == 0;
}

void CacheEntry::write(std::string binary) const {
  binary += getDigest(binary);
  if (runtime::writeFile(path, binary).ok())
    evict(path.parent_path());
}

} // namespace rabbet::opencl
