#include "Functions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;

namespace rabbet::maths {

Number roundEven(Number x) {
  if (x.getBuilder().hasRounding)
    return x.make<math::RoundEvenOp>(x.get());
  // From this size on, a float has no fraction.
  double whole = std::ldexp(1, static_cast<int>(x.getFractionBits()));
  Number magnitude = abs(x);
  return select(magnitude < whole, copySign(magnitude + whole - whole, x), x);
}

Number floor(Number x) {
  if (x.getBuilder().hasRounding)
    return x.make<math::FloorOp>(x.get());
  Number nearest = roundEven(x);
  return select(nearest > x, nearest - 1, nearest);
}

Number ceil(Number x) {
  if (x.getBuilder().hasRounding)
    return x.make<math::CeilOp>(x.get());
  return -floor(-x);
}

Number leadingDigits(Number x) {
  Number bits = x.toBits();
  return (bits & bits.integer(~uint64_t{0} << 27)).fromBits();
}

namespace {
/// A float's magnitude as digits * 2^(field - bias - fraction bits), in i64.
struct Unpacked {
  Number digits, field;
};
} // namespace

static Unpacked unpack(Number x) {
  Number bits = abs(x).toBits().convert(x.getBuilder().getI64Type());
  Number field = atLeast(bits >> x.getFractionBits(), 1);
  return {bits - ((field - 1) << x.getFractionBits()), field};
}

static Number getLargestLane(Number x) {
  if (!isa<VectorType>(x.get().getType()))
    return x;
  return x.make<vector::ReductionOp>(vector::CombiningKind::MAXUI, x.get());
}

/// (digits * 2^shift) mod divisor, by long division `step` bits at a time.
static Number shiftModulo(Number digits, Number shift, Number divisor,
                          unsigned step) {
  NumberBuilder &b = digits.getBuilder();
  Number longest = getLargestLane(shift);
  Number first = digits % divisor;
  auto loop = scf::ForOp::create(b, longest.integer(0).get(), longest.get(),
                                 longest.integer(step).get(),
                                 ValueRange{first.get(), shift.get()});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  Number rest(b, loop.getRegionIterArg(0));
  Number left(b, loop.getRegionIterArg(1));
  Number now = atMost(left, step);
  scf::YieldOp::create(
      b, ValueRange{((rest << now) % divisor).get(), (left - now).get()});
  return {b, loop.getResult(0)};
}

Number remainder(Number x, Number y) {
  Unpacked dividend = unpack(x), divisor = unpack(y);
  Number shift = atLeast(dividend.field, divisor.field) - divisor.field;
  auto fractionBits = static_cast<int>(x.getFractionBits());
  Number digits = shiftModulo(dividend.digits, shift,
                              atLeast(divisor.digits, 1), 63 - fractionBits);

  Type integer = x.getBuilder().getIntegerType(x.getWidth());
  Number scale = (divisor.field << fractionBits).convert(integer).fromBits();
  Number magnitude =
      digits.convert(x.getElementType()) * std::ldexp(1, -fractionBits) * scale;
  Number result = select(abs(x) < abs(y), x, copySign(magnitude, x));
  Number isDefined =
      (abs(x) < std::numeric_limits<double>::infinity()) & (abs(y) > 0);
  return select(isDefined, result, std::numeric_limits<double>::quiet_NaN());
}

} // namespace rabbet::maths
