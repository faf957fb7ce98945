// Written as the compiler would write this model:
//
//   inputs   x: float32[n, 2], ids: int64[n], pad: bool[m, 0]
//   weights  table: float32[4]
//   outputs  y: float32[n, 2] = reverse(x) + table[ids], filler: uint8[m] = 0

#include "rabbet/Base/Abi.h"

#include <initializer_list>

using rabbet::abi::Host;

namespace {

constexpr int64_t tableSize = 4;

struct Captures {
  Host *host;
  const float *table;
  const float *x;
  const int64_t *ids;
  float *gathered;
  float *y;
};

void gather(const void *opaque, int64_t row, void *) {
  const auto &captures = *static_cast<const Captures *>(opaque);
  int64_t id = captures.ids[row];
  if (id >= 0 && id < tableSize) {
    captures.gathered[row] = captures.table[id];
    return;
  }
  int64_t values[] = {id, tableSize};
  captures.host->fail(captures.host, "node 'lookup': index {} is not below {}",
                      values);
}

/// Crosses the columns over, so that it goes wrong if `y` is `x`.
void add(const void *opaque, int64_t row, void *) {
  const auto &captures = *static_cast<const Captures *>(opaque);
  for (int64_t column : {0, 1})
    captures.y[2 * row + column] =
        captures.x[2 * row + 1 - column] + captures.gathered[row];
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int32_t rabbet_main(Host *host, const void *weights,
                               const int64_t *symbols,
                               const void *const *inputs) {
  int64_t n = symbols[0], m = symbols[1];
  int64_t sizes[] = {n, 2};
  Captures captures = {
      host,
      static_cast<const float *>(weights),
      static_cast<const float *>(inputs[0]),
      static_cast<const int64_t *>(inputs[1]),
      static_cast<float *>(host->reserveArena(host, 4 * n)),
      static_cast<float *>(host->reserveOutput(host, 0, sizes))};
  auto *filler = static_cast<char *>(host->reserveOutput(host, 1, &m));
  if (!captures.gathered || !captures.y || !filler)
    return 1;
  for (int64_t index = 0; index < m; ++index)
    filler[index] = 0;

  host->beginStep(host, 0, 0);
  if (host->parallelFor(host, gather, &captures, n, 0))
    return 1;
  host->beginStep(host, 1, 2 * n);
  return host->parallelFor(host, add, &captures, n, 0);
}
