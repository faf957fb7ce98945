// The transforms interpolate at 0, 1, -1 and infinity, and for the larger tile
// also at 2 and -2. Opposite points share their even and odd parts.

#include "Winograd.h"

using namespace mlir;
using namespace rabbet;
using tir::Values;

namespace {
struct Floats {
  Value add(Value a, Value b) const { return e.emit<arith::AddFOp>(a, b); }
  Value sub(Value a, Value b) const { return e.emit<arith::SubFOp>(a, b); }
  Value scale(double factor, Value a) const {
    return e.emit<arith::MulFOp>(a, e.number(a.getType(), factor));
  }
  /// factor * a + b
  Value fma(double factor, Value a, Value b) const {
    return e.emit<math::FmaOp>(a, e.number(a.getType(), factor), b);
  }

  tir::Emitter &e;
};
} // namespace

Values cpu::transformWinogradInput(tir::Emitter &e, ValueRange d) {
  Floats f{e};
  if (d.size() == 4)
    return {f.sub(d[0], d[2]), f.add(d[1], d[2]), f.sub(d[2], d[1]),
            f.sub(d[1], d[3])};
  Value even1 = f.fma(-4, d[2], d[4]);
  Value odd1 = f.fma(-4, d[1], d[3]);
  Value even2 = f.sub(d[4], d[2]);
  Value odd2 = f.sub(d[3], d[1]);
  return {f.fma(4, d[0], f.fma(-5, d[2], d[4])),
          f.add(even1, odd1),
          f.sub(even1, odd1),
          f.fma(2, odd2, even2),
          f.fma(-2, odd2, even2),
          f.fma(4, d[1], f.fma(-5, d[3], d[5]))};
}

Values cpu::transformWinogradOutput(tir::Emitter &e, ValueRange m) {
  Floats f{e};
  Value even1 = f.add(m[1], m[2]);
  Value odd1 = f.sub(m[1], m[2]);
  if (m.size() == 4)
    return {f.add(m[0], even1), f.sub(odd1, m[3])};
  Value even2 = f.add(m[3], m[4]);
  Value odd2 = f.sub(m[3], m[4]);
  return {f.add(f.add(m[0], even1), even2), f.fma(2, odd2, odd1),
          f.fma(4, even2, even1), f.add(f.fma(8, odd2, odd1), m[5])};
}

static Values transformTaps(tir::Emitter &e, int64_t tile, ValueRange g) {
  Floats f{e};
  Value even1 = f.add(g[0], g[2]);
  if (tile == 2)
    return {g[0], f.scale(0.5, f.add(even1, g[1])),
            f.scale(0.5, f.sub(even1, g[1])), g[2]};
  Value even2 = f.fma(4, g[2], g[0]);
  return {f.scale(1.0 / 4, g[0]),
          f.scale(-1.0 / 6, f.add(even1, g[1])),
          f.scale(-1.0 / 6, f.sub(even1, g[1])),
          f.scale(1.0 / 24, f.fma(2, g[1], even2)),
          f.scale(1.0 / 24, f.fma(-2, g[1], even2)),
          g[2]};
}

void cpu::transformWinogradWeights(
    tir::Emitter &e, int64_t tile, function_ref<Value(int64_t, int64_t)> read,
    function_ref<void(int64_t, int64_t, Value)> write) {
  SmallVector<Values> rows;
  for (int64_t y = 0; y < 3; ++y) {
    Values taps;
    for (int64_t x = 0; x < 3; ++x)
      taps.push_back(e.convertFloat(read(y, x), e.getF32Type()));
    rows.push_back(transformTaps(e, tile, taps));
  }
  for (int64_t x = 0; x < tile + 2; ++x) {
    Values column =
        transformTaps(e, tile, {rows[0][x], rows[1][x], rows[2][x]});
    for (int64_t y = 0; y < tile + 2; ++y)
      write(y, x, column[y]);
  }
}

static Values recoverTaps(tir::Emitter &e, int64_t tile,
                          function_ref<Value(int64_t)> read) {
  Floats f{e};
  Value first = read(0), even = read(1), odd = read(2), last = read(tile + 1);
  Value middle = f.sub(even, odd);
  if (tile == 2)
    return {first, middle, last};
  return {f.scale(4, first), f.scale(-3, middle), last};
}

void cpu::recoverWinogradTaps(
    tir::Emitter &e, int64_t tile, function_ref<Value(int64_t, int64_t)> read,
    function_ref<void(int64_t, int64_t, Value)> write) {
  for (int64_t y = 0; y < 3; ++y) {
    Values row = recoverTaps(e, tile, [&](int64_t x) {
      return recoverTaps(e, tile, [&](int64_t at) { return read(at, x); })[y];
    });
    for (int64_t x = 0; x < 3; ++x)
      write(y, x, row[x]);
  }
}
