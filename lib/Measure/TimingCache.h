#ifndef RABBET_LIB_MEASURE_TIMINGCACHE_H
#define RABBET_LIB_MEASURE_TIMINGCACHE_H

#include "rabbet/Base/DiskCache.h"
#include "rabbet/Measure/Timing.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace rabbet::measure {

/// Timings in memory and on disk. If the disk fails, they are only measured
/// again.
class TimingCache {
public:
  /// `conditions` says what holds for all timings, such as the machine. This
  /// Rabbet's version is added to it.
  explicit TimingCache(llvm::StringRef conditions);

  std::optional<Costs> find(llvm::StringRef key, size_t count);
  void add(llvm::StringRef key, const Costs &seconds);

private:
  std::string getName(llvm::StringRef key) const;

  std::string conditions;
  runtime::DiskCache disk;
  llvm::StringMap<Costs> known;
};

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_TIMINGCACHE_H
