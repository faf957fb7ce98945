// Arithmetic, comparisons, logic and casts.

#include "Operands.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Combines two or more inputs from the left.
template <typename Op>
static Value importChain(Node &node, Emitter &emit) {
  Value result = node.input(0);
  for (Value input : node.getInputs().drop_front())
    result = emit.binary<Op>(result, input);
  return result;
}

template <Comparison comparison>
static Value importCompare(Node &node, Emitter &emit) {
  return emit.compare(comparison, node.input(0), node.input(1));
}

/// Partial sums of 16-bit floats could overflow where the whole does not.
static Value addWidened(Node &node, Emitter &emit) {
  Value sum = emit.widen(node.input(0));
  for (Value input : node.getInputs().drop_front())
    sum = emit.add(sum, emit.widen(input));
  return sum;
}

static Value importSum(Node &node, Emitter &emit) {
  if (node.getInputs().size() <= 2)
    return importChain<AddOp>(node, emit);
  return emit.castLike(addWidened(node, emit), node.input(0));
}

static Value importMean(Node &node, Emitter &emit) {
  auto count = static_cast<double>(node.getInputs().size());
  return emit.castLike(emit.div(addWidened(node, emit), count), node.input(0));
}

static Value importMod(Node &node, Emitter &emit) {
  Value divisor = node.input(1);
  Value rest = emit.binary<RemOp>(node.input(0), divisor);
  Type type = getElementType(node.input(0));
  if (node.getFlag("fmod") || type.isUnsignedInteger())
    return rest;
  // The result takes the divisor's sign.
  Value isNegative = emit.compare(Comparison::Less, divisor, 0);
  Value isAbove = emit.compare(Comparison::Greater, rest, 0);
  Value isBelow = emit.compare(Comparison::Less, rest, 0);
  Value differs = emit.select(isNegative, isAbove, isBelow);
  Value result = emit.select(differs, emit.add(rest, divisor), rest);
  if (!isa<FloatType>(type))
    return result;
  Value zero = emit.select(isNegative, emit.scalar(type, -0.0), 0);
  return emit.select(emit.compare(Comparison::Equal, rest, 0), zero, result);
}

/// Whether float32 is known to hold every element of `x` exactly.
static bool fitsFloat32(Value x) {
  Type type = getElementType(x);
  if (type.isF32() || type.getIntOrFloatBitWidth() <= 16)
    return true;
  if (type.isF64()) {
    std::optional<SmallVector<double>> values = evaluateFloats(x);
    return values && llvm::all_of(*values, [](double value) {
             return static_cast<float>(value) == value;
           });
  }
  std::optional<Shape> values = evaluateSizes(x);
  return values && llvm::all_of(*values, [](const Size &value) {
           return value.isConstant() &&
                  llvm::isInt<std::numeric_limits<float>::digits>(
                      value.getOffset());
         });
}

/// Past 2^53 every float64 is even, so the sign comes from the integer itself.
static Value raiseToLongInteger(Emitter &emit, Value base, Value exponent) {
  Value power = emit.binary<PowOp>(base, emit.castLike(exponent, base));
  Value isOdd =
      emit.compare(Comparison::NotEqual, emit.binary<AndOp>(exponent, 1), 0);
  Value hasSign = emit.compare(
      Comparison::Less, bitcast(emit, base, emit.getBuilder().getI64Type()), 0);
  Value negative = emit.unary<NegOp>(emit.unary<AbsOp>(power));
  return emit.select(emit.binary<AndOp>(isOdd, hasSign), negative, power);
}

/// The exponent may have a type of its own; the result has the base's. Rounding
/// the exponent would change the result by far more than a rounding.
static Value importPow(Node &node, Emitter &emit) {
  Value base = node.input(0), exponent = node.input(1);
  Type type = getElementType(base), exponentType = getElementType(exponent);
  if (type == exponentType)
    return emit.binary<PowOp>(base, exponent);
  bool isNarrowEnough = isa<FloatType>(type) && fitsFloat32(exponent);
  if (isNarrowEnough)
    type = getElementType(emit.widen(base));
  else if (type.isInteger() && exponentType.isInteger())
    type = emit.getBuilder().getI64Type();
  else
    type = emit.getBuilder().getF64Type();
  Value converted = emit.cast(base, type);
  Value power = !isNarrowEnough && type.isF64() && exponentType.isInteger(64)
                    ? raiseToLongInteger(emit, converted, exponent)
                    : emit.binary<PowOp>(converted, emit.cast(exponent, type));
  return emit.castLike(power, base);
}

static Value importReciprocal(Node &node, Emitter &emit) {
  return emit.div(1, node.input(0));
}

/// Zero and NaN stay as they are.
static Value importSign(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Value result = emit.select(emit.compare(Comparison::Greater, x, 0), 1, x);
  if (getElementType(x).isUnsignedInteger())
    return result;
  return emit.select(emit.compare(Comparison::Less, x, 0), -1, result);
}

static Value importIsNaN(Node &node, Emitter &emit) {
  return emit.compare(Comparison::NotEqual, node.input(0), node.input(0));
}

static Value importIsInf(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool negative = node.getFlag("detect_negative", true);
  bool positive = node.getFlag("detect_positive", true);
  if (negative && positive)
    return emit.compare(Comparison::Equal, emit.unary<AbsOp>(x), INFINITY);
  if (negative || positive)
    return emit.compare(Comparison::Equal, x, positive ? INFINITY : -INFINITY);
  return emit.broadcast(emit.scalar(emit.getBuilder().getI1Type(), 0),
                        getShape(x));
}

static Value importWhere(Node &node, Emitter &emit) {
  return emit.select(node.input(0), node.input(1), node.input(2));
}

/// These concern only the 8-bit floats, which are not supported.
static constexpr StringRef float8Attributes[] = {"round_mode", "saturate"};

static Value importCast(Node &node, Emitter &emit) {
  node.ignore(float8Attributes);
  std::optional<int64_t> to = node.getInt("to");
  if (!to)
    return emit.refuse("the attribute 'to' is missing");
  Type type = convertElementType(*to, emit.getBuilder().getContext(),
                                 [&] { return emit.error(); });
  return type ? emit.cast(node.input(0), type) : Value();
}

static Value importCastLike(Node &node, Emitter &emit) {
  node.ignore(float8Attributes);
  return emit.castLike(node.input(0), node.input(1));
}

static Value importIdentity(Node &node, Emitter &) {
  if (node.sequence(0))
    node.setNamedOutput(0, node.getNamedInputs().front());
  return node.input(0);
}

ArrayRef<OpImporter> getElementwiseOps() {
  using enum Comparison;
  constexpr size_t variadic = OpImporter::variadic;
  static constexpr OpImporter ops[] = {
      {"Abs", 1, 1, Takes::Numbers, importUnary<AbsOp>},
      {"Add", 2, 2, Takes::Numbers, importChain<AddOp>},
      {"And", 2, 2, Takes::Booleans, importChain<AndOp>},
      {"BitwiseAnd", 2, 2, Takes::Integers, importChain<AndOp>},
      {"BitwiseNot", 1, 1, Takes::Integers, importUnary<NotOp>},
      {"BitwiseOr", 2, 2, Takes::Integers, importChain<OrOp>},
      {"BitwiseXor", 2, 2, Takes::Integers, importChain<XorOp>},
      {"Cast", 1, 1, Takes::Anything, importCast},
      {"CastLike", 2, 2, Takes::Anything, importCastLike},
      {"Ceil", 1, 1, Takes::Floats, importUnary<CeilOp>},
      {"Cos", 1, 1, Takes::Floats, importUnary<CosOp>},
      {"Div", 2, 2, Takes::Numbers, importChain<DivOp>},
      {"Equal", 2, 2, Takes::Anything, importCompare<Equal>},
      {"Erf", 1, 1, Takes::Floats, importUnary<ErfOp>},
      {"Exp", 1, 1, Takes::Floats, importUnary<ExpOp>},
      {"Floor", 1, 1, Takes::Floats, importUnary<FloorOp>},
      {"Greater", 2, 2, Takes::Numbers, importCompare<Greater>},
      {"GreaterOrEqual", 2, 2, Takes::Numbers, importCompare<GreaterEqual>},
      {"Identity", 1, 1, Takes::Anything, importIdentity,
       /*takesSequences=*/true},
      {"IsInf", 1, 1, Takes::Floats, importIsInf},
      {"IsNaN", 1, 1, Takes::Floats, importIsNaN},
      {"Less", 2, 2, Takes::Numbers, importCompare<Less>},
      {"LessOrEqual", 2, 2, Takes::Numbers, importCompare<LessEqual>},
      {"Log", 1, 1, Takes::Floats, importUnary<LogOp>},
      {"Max", 1, variadic, Takes::Numbers, importChain<MaxOp>},
      {"Mean", 1, variadic, Takes::Floats, importMean},
      {"Min", 1, variadic, Takes::Numbers, importChain<MinOp>},
      {"Mod", 2, 2, Takes::Numbers, importMod},
      {"Mul", 2, 2, Takes::Numbers, importChain<MulOp>},
      {"Neg", 1, 1, Takes::Numbers, importUnary<NegOp>},
      {"Not", 1, 1, Takes::Booleans, importUnary<NotOp>},
      {"Or", 2, 2, Takes::Booleans, importChain<OrOp>},
      {"Pow", 2, 2, Takes::Numbers, importPow},
      {"Reciprocal", 1, 1, Takes::Floats, importReciprocal},
      {"Round", 1, 1, Takes::Floats, importUnary<RoundOp>},
      {"Sign", 1, 1, Takes::Numbers, importSign},
      {"Sin", 1, 1, Takes::Floats, importUnary<SinOp>},
      {"Sqrt", 1, 1, Takes::Floats, importUnary<SqrtOp>},
      {"Sub", 2, 2, Takes::Numbers, importChain<SubOp>},
      {"Sum", 1, variadic, Takes::Numbers, importSum},
      {"Where", 3, 3, Takes::Booleans, importWhere},
      {"Xor", 2, 2, Takes::Booleans, importChain<XorOp>},
  };
  return ops;
}

} // namespace rabbet::onnx
