// Arithmetic that is not an operator of OpenCL C: either a few of those, or a
// built-in function.

#include "Legalize.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Support/Weights.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace rabbet::opencl {

static bool isBoolean(Value value) {
  return getElementTypeOrSelf(value).isInteger(1);
}

namespace {
class Expander {
public:
  explicit Expander(Builder &b) : b(b) {}

  /// Null if the op is best left as it is.
  Value expand(Operation *op) {
    if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1)
      return nullptr;
    Value x = op->getOperand(0), y = op->getOperands().back();
    Type type = op->getResult(0).getType();
    if (isa<arith::SelectOp>(op))
      return expandSelect(x, op->getOperand(1), y);
    if (isBoolean(x))
      return expandOnBooleans(op);
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](arith::TruncIOp to) {
          return isBoolean(to) ? isOdd(x) : nullptr;
        })
        .Case([&](arith::CmpFOp test) {
          return expandComparison(test.getPredicate(), x, y);
        })
        .Case([&](arith::MaximumFOp) {
          return keepNaN(CmpFPredicate::OLT, x, y);
        })
        .Case([&](arith::MinimumFOp) {
          return keepNaN(CmpFPredicate::OGT, x, y);
        })
        .Case([&](arith::MaxUIOp) {
          return select(compare(CmpIPredicate::ugt, x, y), x, y);
        })
        .Case([&](arith::MinUIOp) {
          return select(compare(CmpIPredicate::ult, x, y), x, y);
        })
        .Case([&](arith::FPToSIOp) { return toInteger(x, type, true); })
        .Case([&](arith::FPToUIOp) { return toInteger(x, type, false); })
        .Case([&](math::AbsIOp) {
          return b.emit<arith::MaxSIOp>(x,
                                        b.emit<arith::SubIOp>(like(x, 0), x));
        })
        .Case([&](math::IsNaNOp) { return isNaN(x); })
        .Case([&](math::IsInfOp) { return toInfinity(CmpFPredicate::OEQ, x); })
        .Case(
            [&](math::IsFiniteOp) { return toInfinity(CmpFPredicate::OLT, x); })
        .Case([&](math::PowFOp) { return expandPower(x, y); })
        .Default(Value());
  }

private:
  Value like(Value other, double value) {
    return b.number(other.getType(), value);
  }
  Value select(Value condition, Value x, Value y) {
    return b.emit<arith::SelectOp>(condition, x, y);
  }
  Value compare(CmpIPredicate predicate, Value x, Value y) {
    return b.emit<arith::CmpIOp>(predicate, x, y);
  }
  Value compare(CmpFPredicate predicate, Value x, Value y) {
    return b.emit<arith::CmpFOp>(predicate, x, y);
  }
  Value either(Value x, Value y) { return b.emit<arith::OrIOp>(x, y); }
  Value negate(Value x) { return b.emit<arith::XOrIOp>(x, like(x, 1)); }
  Value isNaN(Value x) { return compare(CmpFPredicate::UNE, x, x); }
  Value isOdd(Value x) {
    return compare(CmpIPredicate::ne, b.emit<arith::AndIOp>(x, like(x, 1)),
                   like(x, 0));
  }
  Value toInfinity(CmpFPredicate predicate, Value x) {
    return compare(predicate, b.emit<math::AbsFOp>(x), like(x, INFINITY));
  }

  /// SPIR-V 1.2 wants a condition for each lane.
  Value expandSelect(Value condition, Value x, Value y) {
    Type lanes = withElement(x.getType(), b.getI1Type());
    if (condition.getType() == lanes)
      return nullptr;
    return select(b.emit<vector::BroadcastOp>(lanes, condition), x, y);
  }

  Value expandOnBooleans(Operation *op) {
    if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
      return nullptr;
    Value x = op->getOperand(0), result = op->getResult(0);
    if (isa<CastOpInterface>(op)) {
      bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp>(op);
      return select(x, like(result, isSigned ? -1 : 1), like(result, 0));
    }
    // All ones keeps both the signed and the unsigned order.
    Type bytes = withElement(x.getType(), b.getI8Type());
    tir::Values operands;
    for (Value operand : op->getOperands())
      operands.push_back(
          select(operand, b.number(bytes, -1), b.number(bytes, 0)));
    Operation *wide = b.clone(*op);
    wide->setOperands(operands);
    if (isa<arith::CmpIOp>(op))
      return wide->getResult(0);
    wide->getResult(0).setType(bytes);
    Value expanded = expand(wide);
    return isOdd(expanded ? expanded : wide->getResult(0));
  }

  Value expandComparison(CmpFPredicate predicate, Value x, Value y) {
    using enum CmpFPredicate;
    switch (predicate) {
    case OEQ:
    case OGT:
    case OGE:
    case OLT:
    case OLE:
    case UNE:
      return nullptr;
    case ONE:
      return either(compare(OLT, x, y), compare(OGT, x, y));
    case UNO:
      return either(isNaN(x), isNaN(y));
    case AlwaysFalse:
    case AlwaysTrue:
      return b.number(withElement(x.getType(), b.getI1Type()),
                      predicate == AlwaysTrue);
    case UEQ:
      return negate(expandComparison(ONE, x, y));
    case ORD:
      return negate(expandComparison(UNO, x, y));
    case UGT:
      return negate(compare(OLE, x, y));
    case UGE:
      return negate(compare(OLT, x, y));
    case ULT:
      return negate(compare(OGE, x, y));
    case ULE:
      return negate(compare(OGT, x, y));
    }
    llvm_unreachable("unknown predicate");
  }

  /// `fmin` and `fmax` drop a NaN. This gives either zero for +0 and -0.
  Value keepNaN(CmpFPredicate losesTo, Value x, Value limit) {
    auto isNumber = [](Value value) {
      APFloat constant(0.0);
      return matchPattern(value, m_ConstantFloat(&constant)) &&
             !constant.isNaN();
    };
    if (isNumber(x))
      std::swap(x, limit);
    Value loses = compare(losesTo, x, limit);
    return select(isNumber(limit) ? loses : either(loses, isNaN(limit)), limit,
                  x);
  }

  /// A plain cast of a value out of range is undefined, which would let a
  /// driver drop a later check of an index.
  Value toInteger(Value x, Type type, bool isSigned) {
    unsigned bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
    if (getElementTypeOrSelf(x).isF16())
      x = b.convertFloat(x, b.getF32Type());
    if (!isSigned && bits == 64) {
      Value half = like(x, 0x1p63);
      Value rest = toInteger(b.emit<arith::SubFOp>(x, half), type, true);
      return select(compare(CmpFPredicate::OGE, x, half),
                    b.emit<arith::XOrIOp>(rest, like(rest, -0x1p63)),
                    toInteger(x, type, true));
    }
    bool isLong = bits + !isSigned > 32;
    int64_t lanes = getLaneCount(type);
    Value wide =
        b.callBuiltin(Twine(isLong ? "convert_long" : "convert_int") +
                          (lanes > 1 ? std::to_string(lanes) : "") + "_sat",
                      withElement(type, b.getIntegerType(isLong ? 64 : 32)), x);
    return bits == 1 ? isOdd(wide) : b.resize(wide, type);
  }

  Value expandPower(Value x, Value power) {
    APFloat exponent(0.0);
    if (!matchPattern(power, m_ConstantFloat(&exponent)) ||
        !(exponent.isExactlyValue(2) || exponent.isExactlyValue(3)))
      return nullptr;
    Value square = b.emit<arith::MulFOp>(x, x);
    return exponent.isExactlyValue(2) ? square
                                      : b.emit<arith::MulFOp>(square, x);
  }

  Builder &b;
};
} // namespace

void expandArithmetic(func::FuncOp kernel) {
  Builder b(kernel);
  Expander expander(b);
  b.expandEach([&](Operation *op) { return expander.expand(op); });
}

/// Empty if no built-in takes the op's operands and gives its result.
static StringRef findBuiltin(Operation *op, bool hasFma) {
  StringRef name = op->getName().stripDialect();
  static constexpr StringLiteral sameNames[] = {
      "acos",  "acosh", "asin",     "asinh", "atan",  "atan2", "atanh", "cbrt",
      "ceil",  "cos",   "copysign", "cosh",  "erf",   "erfc",  "exp",   "exp2",
      "expm1", "floor", "log",      "log10", "log1p", "log2",  "round", "rsqrt",
      "sin",   "sinh",  "sqrt",     "tan",   "tanh",  "trunc"};
  if (isa_and_present<math::MathDialect>(op->getDialect()) &&
      llvm::is_contained(sameNames, name))
    return name;
  return llvm::StringSwitch<StringRef>(op->getName().getStringRef())
      .Case("arith.maxnumf", "fmax")
      .Case("arith.maxsi", "max")
      .Case("arith.minnumf", "fmin")
      .Case("arith.minsi", "min")
      .Case("arith.remf", "fmod")
      .Case("math.absf", "fabs")
      // `fma` is a slow routine where there is no such instruction, but some
      // drivers for CPUs do not fuse `mad`.
      .Cases({"math.fma", "vector.fma"}, hasFma ? "fma" : "mad")
      .Case("math.powf", "pow")
      .Case("math.roundeven", "rint")
      .Default("");
}

void callBuiltins(func::FuncOp kernel, bool hasFma) {
  Builder b(kernel);
  b.expandEach([&](Operation *op) -> Value {
    StringRef name = findBuiltin(op, hasFma);
    if (name.empty())
      return nullptr;
    Type type = op->getResult(0).getType();
    if (getLaneCount(type) == 1 ||
        !isa<math::SinOp, math::CosOp, math::TanOp>(op))
      return b.callBuiltin(name, type, op->getOperands());
    // In PoCL 3.1, one large lane spoils the results of the small ones.
    tir::Values lanes = b.getLanes(op->getOperand(0));
    for (Value &lane : lanes)
      lane = b.callBuiltin(name, lane.getType(), lane);
    return b.makeVector(lanes);
  });
  kernel.walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    int64_t lanes = access ? getLaneCount(access->type) : 1;
    if (lanes == 1 ||
        access->alignment >=
            lanes * getElementBytes(getElementTypeOrSelf(access->type)))
      return;
    b.moveTo(op);
    tir::Values arguments = {b.number(b.getI64Type(), 0), access->buffer,
                             access->index};
    if (access->stored)
      arguments.insert(arguments.begin(), access->stored);
    b.replace(
        op, b.callBuiltin((access->stored ? "vstore" : "vload") + Twine(lanes),
                          access->stored ? Type() : access->type, arguments));
  });
}

} // namespace rabbet::opencl
