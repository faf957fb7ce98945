// Identities of elementwise ops. Each holds for infinities, NaNs and both
// zeros, so `x * 0` and `x + 0` stay.

#include "Simplify.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace rabbet::graph;

/// Scalars are doubles here. Rounding that to a narrower type gives what the
/// narrower operation would.
static std::optional<double> getExactScalar(Value value) {
  if (cast<ShapedType>(value.getType()).getRank() != 0)
    return std::nullopt;
  auto integer = dyn_cast_if_present<IntegerAttr>(getSplatValue(value));
  if (!integer)
    return getFloatSplat(value);
  // Such a number means the same whether it is signed or not.
  if (integer.getValue().isNegative() || !integer.getValue().isIntN(53))
    return std::nullopt;
  return static_cast<double>(integer.getValue().getZExtValue());
}

static Value buildScalarLike(OpBuilder &builder, Operation *op, double value) {
  return buildScalar(builder, op->getLoc(),
                     getElementTypeOrSelf(op->getResult(0)), value);
}

static LogicalResult replaceWith(PatternRewriter &rewriter, Operation *op,
                                 Value value) {
  if (value.getType() != op->getResult(0).getType())
    return rewriter.notifyMatchFailure(op, "the op also broadcasts");
  rewriter.replaceOp(op, value);
  return success();
}

/// Exporters compute scales such as `1 / sqrt(depth)` in the graph, and
/// recognition needs their values.
static LogicalResult foldScalars(FusionOpInterface op,
                                 PatternRewriter &rewriter) {
  if (op.getFusionKind() != FusionKind::Elementwise ||
      !isa<FloatType>(getElementTypeOrSelf(op->getResult(0))))
    return rewriter.notifyMatchFailure(op, "not arithmetic on floats");
  SmallVector<double> x;
  for (Value operand : op->getOperands()) {
    std::optional<double> scalar = getExactScalar(operand);
    if (!scalar)
      return rewriter.notifyMatchFailure(op, "an operand is not a scalar");
    x.push_back(*scalar);
  }
  auto result = TypeSwitch<Operation *, std::optional<double>>(op)
                    .Case([&](AddOp) { return x[0] + x[1]; })
                    .Case([&](SubOp) { return x[0] - x[1]; })
                    .Case([&](MulOp) { return x[0] * x[1]; })
                    .Case([&](DivOp) { return x[0] / x[1]; })
                    .Case([&](PowOp) { return std::pow(x[0], x[1]); })
                    .Case([&](SqrtOp) { return std::sqrt(x[0]); })
                    .Case([&](NegOp) { return -x[0]; })
                    .Case([&](CastOp) { return x[0]; })
                    .Default(std::nullopt);
  if (!result)
    return rewriter.notifyMatchFailure(op, "left to constant evaluation");
  return replaceWith(rewriter, op, buildScalarLike(rewriter, op, *result));
}

/// Other patterns then look for a constant on one side only.
template <typename Op>
static LogicalResult moveConstantRight(Op op, PatternRewriter &rewriter,
                                       ConstantQuery &constants) {
  auto constancy = [&](Value value) {
    return std::pair(constants.isConstant(value), bool(getSplatValue(value)));
  };
  if (constancy(op.getLhs()) <= constancy(op.getRhs()))
    return rewriter.notifyMatchFailure(op, "the operands are in order");
  rewriter.modifyOpInPlace(
      op, [&] { op->setOperands({op.getRhs(), op.getLhs()}); });
  return success();
}

/// `x * 1`, `x / 1` and `pow(x, 1)` are `x`.
template <typename Op>
static LogicalResult dropOne(Op op, PatternRewriter &rewriter) {
  if (getExactScalar(op.getRhs()) != 1.0)
    return rewriter.notifyMatchFailure(op, "the operand is not one");
  return replaceWith(rewriter, op, op.getLhs());
}

/// `x - 0` and `x + -0` are `x`; but `-0 + 0` is not `-0`.
template <typename Op>
static LogicalResult dropZero(Op op, PatternRewriter &rewriter) {
  std::optional<double> zero = getExactScalar(op.getRhs());
  if (zero != 0.0)
    return rewriter.notifyMatchFailure(op, "the operand is not zero");
  if (isa<FloatType>(getElementTypeOrSelf(op.getType())) &&
      std::signbit(*zero) != std::is_same_v<Op, AddOp>)
    return rewriter.notifyMatchFailure(op, "it changes the sign of a zero");
  return replaceWith(rewriter, op, op.getLhs());
}

template <typename Op>
static LogicalResult cancelPair(Op outer, PatternRewriter &rewriter) {
  auto inner = outer.getInput().template getDefiningOp<Op>();
  if (!inner)
    return rewriter.notifyMatchFailure(outer, "input is not the same op");
  outer->setLoc(getLocationBetween(inner.getInput(), outer));
  return replaceWith(rewriter, outer, inner.getInput());
}

static LogicalResult recognizeRelu(MaxOp op, PatternRewriter &rewriter) {
  std::optional<double> zero = getExactScalar(op.getRhs());
  if (zero != 0.0 || std::signbit(*zero))
    return rewriter.notifyMatchFailure(op, "the bound is not zero");
  return replaceWith(rewriter, op,
                     build<ReluOp>(rewriter, op.getLoc(), op.getLhs()));
}

static LogicalResult selectByConstant(SelectOp op, PatternRewriter &rewriter) {
  auto choice = dyn_cast_if_present<BoolAttr>(getSplatValue(op.getCondition()));
  if (!choice)
    return rewriter.notifyMatchFailure(op, "the condition varies");
  Value chosen = choice.getValue() ? op.getIfTrue() : op.getIfFalse();
  return replaceWith(
      rewriter, op,
      buildAs<BroadcastOp>(rewriter, op.getLoc(), op.getType(), chosen));
}

/// Whether every value of type `from` is also one of type `to`.
static bool isLossless(Type from, Type to) {
  if (from.isInteger(1))
    return true;
  if (from.isUnsignedInteger() != to.isUnsignedInteger() ||
      isa<FloatType>(from) != isa<FloatType>(to))
    return false;
  return from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
}

static LogicalResult skipWideningCast(CastOp outer, PatternRewriter &rewriter) {
  auto inner = outer.getInput().getDefiningOp<CastOp>();
  if (!inner || !isLossless(getElementTypeOrSelf(inner.getInput()),
                            inner.getType().getElementType()))
    return rewriter.notifyMatchFailure(outer, "input is not a widening cast");
  return replaceWith(
      rewriter, outer,
      buildAs<CastOp>(rewriter, getLocationBetween(inner.getInput(), outer),
                      outer.getType(), inner.getInput()));
}

/// Squares, cubes and reciprocals need no exponential and no logarithm.
static LogicalResult expandSmallPower(PowOp op, PatternRewriter &rewriter) {
  std::optional<double> exponent = getExactScalar(op.getRhs());
  Location location = op.getLoc();
  Value x = op.getLhs();
  if (exponent == -1.0)
    return replaceWith(
        rewriter, op,
        build<DivOp>(rewriter, location, buildScalarLike(rewriter, op, 1), x));
  if (exponent != 2.0 && exponent != 3.0)
    return rewriter.notifyMatchFailure(op, "the exponent is not -1, 2 or 3");
  Value power = build<MulOp>(rewriter, location, x, x);
  if (exponent == 3.0)
    power = build<MulOp>(rewriter, location, power, x);
  return replaceWith(rewriter, op, power);
}

/// Unlike the square root, the power is positive for -0 and for -infinity.
static LogicalResult expandHalfPower(PowOp op, PatternRewriter &rewriter) {
  if (getExactScalar(op.getRhs()) != 0.5)
    return rewriter.notifyMatchFailure(op, "the exponent is not a half");
  Location location = op.getLoc();
  Value root = build<AbsOp>(rewriter, location,
                            build<SqrtOp>(rewriter, location, op.getLhs()));
  Value lowest = buildScalarLike(rewriter, op, -INFINITY);
  Value isLowest = build<CompareOp>(rewriter, location, op.getLhs(), lowest,
                                    Comparison::Equal);
  Value highest = buildScalarLike(rewriter, op, INFINITY);
  return replaceWith(
      rewriter, op,
      build<SelectOp>(rewriter, location, isLowest, highest, root));
}

/// Whether `value` is a normal number of the op's element type, unrounded.
static bool isExactlyNormal(Operation *op, double value) {
  auto type = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  APFloat rounded(value);
  bool inexact = false;
  rounded.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                  &inexact);
  return !inexact && rounded.isNormal();
}

static bool isPowerOfTwo(double value) {
  return APFloat(value).getExactLog2Abs() != INT_MIN;
}

/// Any other reciprocal is rounded, which `floor(x / 3)` would show.
static LogicalResult multiplyByReciprocal(DivOp op, PatternRewriter &rewriter) {
  std::optional<double> divisor = getFloatSplat(op.getRhs());
  if (!divisor || !isPowerOfTwo(*divisor) || !isExactlyNormal(op, 1 / *divisor))
    return rewriter.notifyMatchFailure(op, "no exact reciprocal");
  if (op.getLhs().getType() != op.getType())
    return rewriter.notifyMatchFailure(op, "the op also broadcasts");
  return replaceWith(rewriter, op,
                     build<MulOp>(rewriter, op.getLoc(), op.getLhs(),
                                  buildScalarLike(rewriter, op, 1 / *divisor)));
}

/// `(x * a) * b` is `x * (a * b)` if one of the steps does not round, and the
/// second cannot undo an overflow or an underflow of the first.
static LogicalResult mergeScales(MulOp outer, PatternRewriter &rewriter) {
  auto inner = outer.getLhs().getDefiningOp<MulOp>();
  std::optional<double> a =
      inner ? getFloatSplat(inner.getRhs()) : std::nullopt;
  std::optional<double> b = getFloatSplat(outer.getRhs());
  if (!a || !b || inner.getLhs().getType() != outer.getType())
    return rewriter.notifyMatchFailure(outer, "not two scalar factors");
  if ((!isPowerOfTwo(*a) && !isPowerOfTwo(*b)) ||
      (std::abs(*a) < 1) != (std::abs(*b) < 1) ||
      !isExactlyNormal(outer, *a * *b))
    return rewriter.notifyMatchFailure(outer, "the result could change");
  return replaceWith(
      rewriter, outer,
      build<MulOp>(rewriter, getLocationBetween(inner.getLhs(), outer),
                   inner.getLhs(), buildScalarLike(rewriter, outer, *a * *b)));
}

void rabbet::graph::addArithmeticPatterns(Rewrites &rewrites) {
  rewrites.add(foldScalars);
  rewrites.add(moveConstantRight<AddOp>);
  rewrites.add(moveConstantRight<MulOp>);
  rewrites.add(moveConstantRight<MaxOp>);
  rewrites.add(dropOne<MulOp>);
  rewrites.add(dropOne<DivOp>);
  rewrites.add(dropOne<PowOp>);
  rewrites.add(dropZero<AddOp>);
  rewrites.add(dropZero<SubOp>);
  rewrites.add(cancelPair<NegOp>);
  rewrites.add(cancelPair<NotOp>);
  rewrites.add(recognizeRelu);
  rewrites.add(selectByConstant);
  rewrites.add(skipWideningCast);
  rewrites.add(expandSmallPower);
}

void rabbet::graph::addLateArithmeticPatterns(Rewrites &rewrites) {
  rewrites.add(expandHalfPower);
  rewrites.add(multiplyByReciprocal);
  rewrites.add(mergeScales);
}
