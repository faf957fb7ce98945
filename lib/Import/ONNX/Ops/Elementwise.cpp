// Arithmetic, comparisons, logic and casts.

#include "../OpTable.h"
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

static Value importMean(Node &node, Emitter &emit) {
  Value sum = emit.widen(node.input(0));
  for (Value input : node.getInputs().drop_front())
    sum = emit.add(sum, emit.widen(input));
  auto count = static_cast<double>(node.getInputs().size());
  return emit.castLike(emit.div(sum, count), node.input(0));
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

/// The exponent may have a type of its own; the result has the base's.
static Value importPow(Node &node, Emitter &emit) {
  Value base = node.input(0), exponent = node.input(1);
  Type type = getElementType(base);
  if (type != getElementType(exponent)) {
    if (isa<FloatType>(type))
      type = getElementType(emit.widen(base));
    else if (isa<FloatType>(getElementType(exponent)))
      type = emit.getBuilder().getF64Type();
    else
      type = emit.getBuilder().getI64Type();
  }
  Value converted = emit.cast(base, type);
  return emit.castLike(emit.binary<PowOp>(converted, emit.cast(exponent, type)),
                       base);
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
  if (const Sequence *sequence = node.sequence(0))
    node.setSequence(0, *sequence);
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
      {"Sum", 1, variadic, Takes::Numbers, importChain<AddOp>},
      {"Where", 3, 3, Takes::Booleans, importWhere},
      {"Xor", 2, 2, Takes::Booleans, importChain<XorOp>},
  };
  return ops;
}

} // namespace rabbet::onnx
