// The scalar body of each elementwise op.

#include "KernelBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace rabbet;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using tir::Emitter;

namespace {
/// Arithmetic on elements of one tensor type.
class Scalars {
public:
  Scalars(Emitter &e, Type elementType)
      : e(e), type(getCalculationType(elementType)),
        isFloat(isa<FloatType>(elementType)),
        isSigned(elementType.isSignlessInteger() && !elementType.isInteger(1)) {
  }

  template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
  Value apply(Value a, Value b) {
    if (isFloat)
      return e.emit<FloatOp>(a, b);
    if (isSigned)
      return e.emit<SignedOp>(a, b);
    return e.emit<UnsignedOp>(a, b);
  }

  Value of(double value) { return e.number(type, value); }
  Value add(Value a, Value b) {
    return apply<arith::AddFOp, arith::AddIOp>(a, b);
  }
  Value sub(Value a, Value b) {
    return apply<arith::SubFOp, arith::SubIOp>(a, b);
  }
  Value mul(Value a, Value b) {
    return apply<arith::MulFOp, arith::MulIOp>(a, b);
  }
  Value min(Value a, Value b) {
    return apply<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(a, b);
  }
  Value max(Value a, Value b) {
    return apply<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(a, b);
  }
  Value select(Value condition, Value a, Value b) {
    return e.emit<arith::SelectOp>(condition, a, b);
  }
  Value neg(Value x) {
    return isFloat ? e.emit<arith::NegFOp>(x).getResult() : sub(of(0), x);
  }
  Value abs(Value x) {
    return isFloat    ? e.emit<math::AbsFOp>(x).getResult()
           : isSigned ? max(x, neg(x))
                      : x;
  }

  /// numerator / (1 + exp(exponent))
  Value logistic(Value numerator, Value exponent) {
    return e.emit<arith::DivFOp>(numerator,
                                 add(e.emit<math::ExpOp>(exponent), of(1)));
  }

  Value gelu(Value x) {
    Value erf = e.emit<math::ErfOp>(mul(x, of(1 / std::numbers::sqrt2)));
    Value half = mul(x, of(0.5));
    return e.emit<math::FmaOp>(half, erf, half);
  }

  /// (1 + tanh(u)) / 2 is sigmoid(2 u), which takes fewer steps.
  Value geluTanh(Value x) {
    double scale = -2 * std::sqrt(2 / std::numbers::pi);
    Value slope =
        e.emit<math::FmaOp>(mul(x, x), of(scale * 0.044715), of(scale));
    return logistic(x, mul(x, slope));
  }

  Value compare(graph::Comparison comparison, Value a, Value b) {
    using I = CmpIPredicate;
    using F = CmpFPredicate;
    static constexpr F floats[] = {F::OEQ, F::UNE, F::OLT,
                                   F::OLE, F::OGT, F::OGE};
    static constexpr I signeds[] = {I::eq,  I::ne,  I::slt,
                                    I::sle, I::sgt, I::sge};
    static constexpr I unsigneds[] = {I::eq,  I::ne,  I::ult,
                                      I::ule, I::ugt, I::uge};
    auto which = static_cast<size_t>(comparison);
    if (isFloat)
      return e.emit<arith::CmpFOp>(floats[which], a, b);
    return e.emit<arith::CmpIOp>((isSigned ? signeds : unsigneds)[which], a, b);
  }

  /// Processors trap on a divisor of zero, and of -1 for the least integer.
  Value divide(Location node, Value a, Value b, bool remainder) {

    if (!isFloat) {
      Value isValid = compare(graph::Comparison::NotEqual, b, of(0));
      if (!matchPattern(b, m_NonZero()))
        emitCheck(e, node, isValid, "integer division by zero", {});
      b = select(isValid, b, of(1));
    }
    if (isSigned) {
      Value isMinusOne = compare(graph::Comparison::Equal, b, of(-1));
      a = select(isMinusOne, neg(a), a);
      b = select(isMinusOne, of(1), b);
    }
    return remainder
               ? apply<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(a, b)
               : apply<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(a, b);
  }

  Value pow(Value base, Value exponent) {
    if (isFloat)
      return e.emit<math::PowFOp>(base, exponent);
    auto square = [&](tir::Index, ValueRange state) -> tir::Values {
      Value isOdd = e.emit<arith::TruncIOp>(e.getI1Type(), state[2]);
      return {select(isOdd, mul(state[0], state[1]), state[0]),
              mul(state[1], state[1]), e.emit<arith::ShRUIOp>(state[2], of(1))};
    };
    Value power = e.loop(0, type.getIntOrFloatBitWidth(), 1,
                         {of(1), base, exponent}, square)[0];
    // A negative power truncates to zero, but for those of 1 and -1.
    Value vanishes =
        e.both(compare(graph::Comparison::Less, exponent, of(0)),
               compare(graph::Comparison::NotEqual, abs(base), of(1)));
    return select(vanishes, of(0), power);
  }

  /// In `arith`, a count that is not below the width gives poison.
  Value shift(Value x, Value count, bool left) {
    Value last = of(type.getIntOrFloatBitWidth() - 1);
    Value bounded = e.emit<arith::MinUIOp>(count, last);
    if (isSigned && !left)
      return e.emit<arith::ShRSIOp>(x, bounded);
    Value shifted = left ? e.emit<arith::ShLIOp>(x, bounded).getResult()
                         : e.emit<arith::ShRUIOp>(x, bounded).getResult();
    return select(compare(graph::Comparison::Equal, count, bounded), shifted,
                  of(0));
  }

  Value bitcast(Value x, Type from, Type to) {
    Type wide = getCalculationType(to);
    if (isFloat)
      x = e.convertFloat(x, from);
    if (!isa<FloatType>(to))
      return e.createOrFold<arith::BitcastOp>(e.getLoc(), wide, x);
    return e.convertFloat(e.createOrFold<arith::BitcastOp>(e.getLoc(), to, x),
                          wide);
  }

  Value cast(Value x, Type elementType) {
    Scalars to(e, elementType);
    if (elementType.isInteger(1))
      return compare(graph::Comparison::NotEqual, x, of(0));
    if (to.isFloat) {
      if (!isFloat)
        x = isSigned ? e.emit<arith::SIToFPOp>(to.type, x).getResult()
                     : e.emit<arith::UIToFPOp>(to.type, x).getResult();
      return e.convertFloat(e.convertFloat(x, elementType), to.type);
    }
    return convertScalarToDtype(
        e, e.getLoc(), x, to.type,
        /*isUnsignedCast=*/isFloat ? !to.isSigned : !isSigned);
  }

private:
  Emitter &e;
  Type type;
  bool isFloat;
  bool isSigned;
};
} // namespace

Value rabbet::emitElementwise(Emitter &e, Operation *op, ValueRange operands) {
  using namespace graph;
  Scalars s(e, getElementTypeOrSelf(op->getOperands().back()));
  Value x = operands.front();
  Value y = operands.back();
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AbsOp) { return s.abs(x); })
      .Case([&](NegOp) { return s.neg(x); })
      .Case([&](ReluOp) { return s.max(x, s.of(0)); })
      .Case([&](NotOp) { return e.emit<arith::XOrIOp>(x, s.of(-1)); })
      .Case([&](CeilOp) { return e.emit<math::CeilOp>(x); })
      .Case([&](FloorOp) { return e.emit<math::FloorOp>(x); })
      .Case([&](RoundOp) { return e.emit<math::RoundEvenOp>(x); })
      .Case([&](SqrtOp) { return e.emit<math::SqrtOp>(x); })
      .Case([&](ExpOp) { return e.emit<math::ExpOp>(x); })
      .Case([&](LogOp) { return e.emit<math::LogOp>(x); })
      .Case([&](Log1pOp) { return e.emit<math::Log1pOp>(x); })
      .Case([&](SinOp) { return e.emit<math::SinOp>(x); })
      .Case([&](CosOp) { return e.emit<math::CosOp>(x); })
      .Case([&](AtanOp) { return e.emit<math::AtanOp>(x); })
      .Case([&](TanhOp) { return e.emit<math::TanhOp>(x); })
      .Case([&](ErfOp) { return e.emit<math::ErfOp>(x); })
      .Case([&](SigmoidOp) { return s.logistic(s.of(1), s.neg(x)); })
      .Case([&](SiluOp) { return s.logistic(x, s.neg(x)); })
      .Case([&](GeluOp) { return s.gelu(x); })
      .Case([&](GeluTanhOp) { return s.geluTanh(x); })
      .Case([&](AddOp) { return s.add(x, y); })
      .Case([&](SubOp) { return s.sub(x, y); })
      .Case([&](MulOp) { return s.mul(x, y); })
      .Case([&](DivOp) { return s.divide(op->getLoc(), x, y, false); })
      .Case([&](RemOp) { return s.divide(op->getLoc(), x, y, true); })
      .Case([&](PowOp) { return s.pow(x, y); })
      .Case([&](MinOp) { return s.min(x, y); })
      .Case([&](MaxOp) { return s.max(x, y); })
      .Case([&](AndOp) { return e.emit<arith::AndIOp>(x, y); })
      .Case([&](OrOp) { return e.emit<arith::OrIOp>(x, y); })
      .Case([&](XorOp) { return e.emit<arith::XOrIOp>(x, y); })
      .Case([&](ShiftLeftOp) { return s.shift(x, y, /*left=*/true); })
      .Case([&](ShiftRightOp) { return s.shift(x, y, /*left=*/false); })
      .Case(
          [&](CompareOp test) { return s.compare(test.getComparison(), x, y); })
      .Case([&](SelectOp) { return s.select(x, operands[1], y); })
      .Case([&](CastOp cast) {
        return s.cast(x, cast.getType().getElementType());
      })
      .Case([&](BitcastOp cast) {
        return s.bitcast(x, getElementTypeOrSelf(cast.getInput()),
                         cast.getType().getElementType());
      })
      .Default(Value());
}

Value rabbet::emitCombine(Emitter &e, graph::Reduction reduction,
                          Type elementType, Value lhs, Value rhs) {
  Scalars s(e, elementType);
  switch (reduction) {
  case graph::Reduction::Product:
    return s.mul(lhs, rhs);
  case graph::Reduction::Min:
    return s.min(lhs, rhs);
  case graph::Reduction::Max:
    return s.max(lhs, rhs);
  default:
    return s.add(lhs, rhs);
  }
}

Value rabbet::emitIdentity(Emitter &e, graph::Reduction reduction,
                           Type elementType) {
  Type type = getCalculationType(elementType);
  bool isMin = reduction == graph::Reduction::Min;
  if (!isMin && reduction != graph::Reduction::Max)
    return e.number(type, reduction == graph::Reduction::Product ? 1 : 0);
  if (isa<FloatType>(type))
    return e.number(type, isMin ? INFINITY : -INFINITY);
  unsigned bits = type.getIntOrFloatBitWidth();
  APInt least = elementType.isUnsignedInteger()
                    ? APInt::getMinValue(bits)
                    : APInt::getSignedMinValue(bits);
  return e.constant(e.getIntegerAttr(type, isMin ? ~least : least));
}

Value rabbet::emitMean(Emitter &e, Type elementType, Value sum,
                       tir::Index count) {
  if (!isa<FloatType>(elementType))
    count = max(count, 1);
  Value wide = e.emit<arith::IndexCastOp>(e.getI64Type(), e.value(count));
  Value divisor = Scalars(e, e.getI64Type()).cast(wide, sum.getType());
  return Scalars(e, elementType).divide(e.getLoc(), sum, divisor, false);
}
