#include "rabbet/Dialect/TIR/Transforms/OnlineSoftmax.h"

using namespace mlir;
using namespace rabbet;

Value tir::emitFirstPeak(Emitter &e, Type type) {
  return e.number(type, std::numeric_limits<float>::lowest());
}

Value tir::emitHigher(Emitter &e, Value score, Value peak) {
  return e.emit<arith::SelectOp>(
      e.emit<arith::CmpFOp>(arith::CmpFPredicate::OGT, score, peak), score,
      peak);
}

Value tir::emitWeight(Emitter &e, Value score, Value peak) {
  // Beside the peak's weight of 1, a subnormal one may as well be zero. Many
  // processors would multiply by it very slowly.
  return e.emit<math::ExpOp>(e.emit<arith::SubFOp>(score, peak).getResult(),
                             arith::FastMathFlags::afn);
}

tir::RunningSum tir::emitBlockAdded(Emitter &e, RunningSum earlier,
                                    Value rescale, Value block) {
  auto add = [&](Value a, Value b) { return e.emit<arith::AddFOp>(a, b); };
  Value kept = e.emit<arith::MulFOp>(earlier.sum, rescale);
  if (!earlier.lost)
    return {add(kept, block), {}};
  Value term = add(e.emit<arith::MulFOp>(earlier.lost, rescale), block);
  Value sum = add(kept, term);
  Value lost = add(e.emit<arith::SubFOp>(kept, sum), term);
  // An infinite sum has lost nothing, and must not turn into a NaN.
  Value isFinite = e.emit<arith::CmpFOp>(arith::CmpFPredicate::OLT,
                                         e.emit<math::AbsFOp>(lost),
                                         e.number(lost.getType(), INFINITY));
  return {sum,
          e.emit<arith::SelectOp>(isFinite, lost, e.number(lost.getType(), 0))};
}

Value tir::emitNormalized(Emitter &e, AttentionOp op, Value sum, Value total) {
  Value zero = e.number(sum.getType(), 0);
  Value result = e.emit<arith::MulFOp>(
      sum, e.emit<arith::DivFOp>(e.number(sum.getType(), 1), total));
  if (!op.getGuarded())
    return e.choose(
        e.equal(e.index(op.getKeys()), 0), sum.getType(), [&] { return zero; },
        [&] { return result; });
  auto when = [&](arith::CmpFPredicate predicate, Value then, Value otherwise) {
    return e.emit<arith::SelectOp>(
        e.emit<arith::CmpFOp>(predicate, total, zero), then, otherwise);
  };
  // Weights of zero still pass on a value that is not finite.
  return when(arith::CmpFPredicate::OGT, result,
              when(arith::CmpFPredicate::OEQ, sum, zero));
}
