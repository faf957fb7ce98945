#ifndef RABBET_LIB_COMPILER_PLACEMENT_TIMINGCACHE_H
#define RABBET_LIB_COMPILER_PLACEMENT_TIMINGCACHE_H

#include "Cover.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace rabbet::placement {

/// Timings in memory and on disk, a file each, so that compiles can share the
/// folder without locks. If the disk fails, they are only measured again.
class TimingCache {
public:
  /// `conditions` says what holds for all timings. This Rabbet's version and
  /// this machine's CPU are added to it.
  explicit TimingCache(llvm::StringRef conditions);

  std::optional<Costs> find(llvm::StringRef key, size_t count);
  void add(llvm::StringRef key, const Costs &seconds);

private:
  std::string getName(llvm::StringRef key) const;

  std::string conditions;
  /// Empty if there is no home.
  std::string folder;
  llvm::StringMap<Costs> known;
};

} // namespace rabbet::placement

#endif // RABBET_LIB_COMPILER_PLACEMENT_TIMINGCACHE_H
