#include "PatchGuard.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rabbet::cpu;

/// How far a patch's peak may lie above a window's. It costs the window four
/// bits, and the activations of trained networks rarely pass it.
static constexpr double maxRatio = 16;

/// Above this the transforms could overflow where a direct sum does not.
static constexpr double maxPeak = 0x1p64;

static constexpr int32_t magnitudeBits = INT32_MAX;

Value PatchGuard::raise(tir::Emitter &e, Value peaks, Value inputs) {
  Value bits = e.emit<arith::BitcastOp>(peaks.getType(), inputs);
  return e.emit<arith::MaxSIOp>(
      peaks,
      e.emit<arith::AndIOp>(bits, e.number(peaks.getType(), magnitudeBits)));
}

Value PatchGuard::raise(tir::Emitter &e, Value peaks, Value inputs,
                        Value scales) {
  Value scaled = e.emit<arith::MulFOp>(e.emit<math::AbsFOp>(inputs), scales);
  return e.emit<arith::MaxSIOp>(
      peaks, e.emit<arith::BitcastOp>(peaks.getType(), scaled));
}

Value PatchGuard::reduce(tir::Emitter &e, Value peaks) {
  return e.emit<vector::ReductionOp>(vector::CombiningKind::MAXSI, peaks);
}

PatchGuard::PatchGuard(tir::Emitter &e)
    : e(e), highest(e.number(e.getI32Type(), 0)),
      lowest(e.number(e.getI32Type(), magnitudeBits)) {}

void PatchGuard::addCell(ValueRange peaks, Value needed) {
  Value peak;
  for (Value lanes : peaks) {
    Value part = reduce(e, lanes);
    peak = peak ? e.emit<arith::MaxSIOp>(peak, part) : part;
  }
  highest = e.emit<arith::MaxSIOp>(highest, peak);
  lowest = e.emit<arith::SelectOp>(needed, e.emit<arith::MinSIOp>(lowest, peak),
                                   lowest);
}

Value PatchGuard::isSafe() {
  Type type = e.getF32Type();
  Value high = e.emit<arith::BitcastOp>(type, highest);
  Value low = e.emit<arith::BitcastOp>(type, lowest);
  auto isAtMost = [&](Value bound) {
    return e.emit<arith::CmpFOp>(arith::CmpFPredicate::OLE, high, bound);
  };
  Value isNear = isAtMost(e.emit<arith::MulFOp>(low, e.number(type, maxRatio)));
  return e.both(isNear, isAtMost(e.number(type, maxPeak)));
}
