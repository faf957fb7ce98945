// Where the random ops of each run get their keys.

#ifndef RABBET_RUNTIME_RANDOMSTREAM_H
#define RABBET_RUNTIME_RANDOMSTREAM_H

#include "rabbet/Base/Abi.h"

#include <atomic>
#include <optional>

namespace rabbet::runtime {

/// Any number of threads may share one, and no two runs get the same keys.
class RandomStream {
public:
  /// Without a seed, only nodes that have their own are repeatable.
  explicit RandomStream(std::optional<uint64_t> seed = std::nullopt)
      : seed(seed) {}

  abi::RandomKeys drawKeys();

private:
  std::optional<uint64_t> seed;
  std::atomic<uint64_t> runs = 0;
};

} // namespace rabbet::runtime

#endif // RABBET_RUNTIME_RANDOMSTREAM_H
