#ifndef RABBET_MEASURE_TIMING_H
#define RABBET_MEASURE_TIMING_H

#include "llvm/ADT/StringRef.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace rabbet::measure {

/// A value for each symbolic size.
using SymbolValues = std::map<std::string, int64_t>;

/// In seconds, for each of several alternatives. Infinite for one that cannot
/// be used.
using Costs = std::vector<double>;

struct TimingOptions {
  /// Sizes that are left out get nominal values.
  SymbolValues sizes = {};

  /// Zero means as many as the runner may use.
  int threads = 0;

  /// Gets a line that replaces the last one, and an empty one at the end.
  std::function<void(llvm::StringRef)> showProgress = {};
};

} // namespace rabbet::measure

#endif // RABBET_MEASURE_TIMING_H
