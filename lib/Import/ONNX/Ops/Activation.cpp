// Activations, and the functions of one number that `graph` lacks.

#include "NodeInputs.h"

#include <numbers>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// exp(x) - 1, without the cancellation near zero.
static Value expm1(Emitter &emit, Value x) {
  return emit.mul(emit.unary<TanhOp>(emit.mul(x, 0.5)),
                  emit.add(emit.unary<ExpOp>(x), 1));
}

/// `negative` where x < 0, and x elsewhere.
static Value rectify(Emitter &emit, Value x, Value negative) {
  return emit.select(emit.compare(Comparison::Less, x, 0), negative, x);
}

static Value clampToUnit(Emitter &emit, Value x) {
  return emit.min(emit.max(x, 0), 1);
}

static Value celu(Node &node, Emitter &emit, Value x) {
  float alpha = node.getFloat("alpha").value_or(1);
  return rectify(emit, x, emit.mul(expm1(emit, emit.div(x, alpha)), alpha));
}

static Value elu(Node &node, Emitter &emit, Value x) {
  float alpha = node.getFloat("alpha").value_or(1);
  return rectify(emit, x, emit.mul(expm1(emit, x), alpha));
}

static Value selu(Node &node, Emitter &emit, Value x) {
  float alpha = node.getFloat("alpha").value_or(1.67326319217681884765625);
  float gamma = node.getFloat("gamma").value_or(1.05070102214813232421875);
  return emit.mul(rectify(emit, x, emit.mul(expm1(emit, x), alpha)), gamma);
}

static Value hardSigmoid(Node &node, Emitter &emit, Value x) {
  float alpha = node.getFloat("alpha").value_or(0.2F);
  float beta = node.getFloat("beta").value_or(0.5F);
  return clampToUnit(emit, emit.add(emit.mul(x, alpha), beta));
}

static Value hardSwish(Node &, Emitter &emit, Value x) {
  return emit.mul(x, clampToUnit(emit, emit.add(emit.mul(x, 1.0 / 6), 0.5)));
}

static Value leakyRelu(Node &node, Emitter &emit, Value x) {
  return rectify(emit, x, emit.mul(x, node.getFloat("alpha").value_or(0.01F)));
}

/// As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
static Value softplus(Node &, Emitter &emit, Value x) {
  Value tail = emit.unary<ExpOp>(emit.unary<NegOp>(emit.unary<AbsOp>(x)));
  Value correction = emit.unary<Log1pOp>(tail);
  return emit.add(emit.unary<ReluOp>(x), correction);
}

static Value mish(Node &node, Emitter &emit, Value x) {
  return emit.mul(x, emit.unary<TanhOp>(softplus(node, emit, x)));
}

static Value softsign(Node &, Emitter &emit, Value x) {
  return emit.div(x, emit.add(emit.unary<AbsOp>(x), 1));
}

static Value swish(Node &node, Emitter &emit, Value x) {
  float alpha = node.getFloat("alpha").value_or(1);
  if (alpha == 1)
    return emit.unary<SiluOp>(x);
  return emit.mul(x, emit.unary<SigmoidOp>(emit.mul(x, alpha)));
}

static Value thresholdedRelu(Node &node, Emitter &emit, Value x) {
  float alpha = node.getFloat("alpha").value_or(1);
  return emit.select(emit.compare(Comparison::Greater, x, alpha), x, 0);
}

static Value exponentialMinusOne(Node &, Emitter &emit, Value x) {
  return expm1(emit, x);
}

static Value tangent(Node &, Emitter &emit, Value x) {
  Value sine = emit.unary<SinOp>(x);
  return emit.div(sine, emit.unary<CosOp>(x));
}

/// From exp(|x| / 2), so that it overflows only when the result does.
static Value hyperbolicCosine(Node &, Emitter &emit, Value x) {
  Value root = emit.unary<ExpOp>(emit.mul(emit.unary<AbsOp>(x), 0.5));
  Value half = emit.mul(emit.mul(root, 0.5), root);
  return emit.add(half, emit.div(0.25, half));
}

static Value hyperbolicSine(Node &node, Emitter &emit, Value x) {
  Value cosine = hyperbolicCosine(node, emit, x);
  return emit.mul(emit.unary<TanhOp>(x), cosine);
}

static Value inverseSine(Node &, Emitter &emit, Value x) {
  Value below = emit.sub(1, x);
  Value cosine = emit.unary<SqrtOp>(emit.mul(below, emit.add(x, 1)));
  return emit.unary<AtanOp>(emit.div(x, cosine));
}

/// From the tangent of half the angle, which keeps its digits at both ends.
static Value inverseCosine(Node &, Emitter &emit, Value x) {
  Value below = emit.sub(1, x);
  Value tangent = emit.unary<SqrtOp>(emit.div(below, emit.add(x, 1)));
  return emit.mul(emit.unary<AtanOp>(tangent), 2);
}

/// log(1 + `rest`), where that sum tends to 2 x but may overflow on the way.
static Value logOfNearlyDouble(Emitter &emit, Value x, Value rest) {
  Value isLarge = emit.compare(Comparison::Greater, x, 1e9);
  Value logarithm =
      emit.unary<Log1pOp>(emit.select(isLarge, emit.sub(x, 1), rest));
  return emit.select(isLarge, emit.add(logarithm, std::numbers::ln2),
                     logarithm);
}

/// The value at `x` of an odd function, given that at |x|.
static Value restoreSign(Emitter &emit, Value x, Value magnitude) {
  Value isNegative = emit.compare(Comparison::Less, x, 0);
  magnitude = emit.select(isNegative, emit.unary<NegOp>(magnitude), magnitude);
  return emit.select(emit.compare(Comparison::Equal, x, 0), x, magnitude);
}

static Value inverseHyperbolicSine(Node &, Emitter &emit, Value x) {
  Value magnitude = emit.unary<AbsOp>(x), square = emit.mul(x, x);
  Value root = emit.unary<SqrtOp>(emit.add(square, 1));
  Value rest = emit.add(magnitude, emit.div(square, emit.add(root, 1)));
  return restoreSign(emit, x, logOfNearlyDouble(emit, magnitude, rest));
}

static Value inverseHyperbolicCosine(Node &, Emitter &emit, Value x) {
  Value above = emit.sub(x, 1), root = emit.unary<SqrtOp>(above);
  root = emit.mul(root, emit.unary<SqrtOp>(emit.add(x, 1)));
  return logOfNearlyDouble(emit, x, emit.add(above, root));
}

static Value inverseHyperbolicTangent(Node &, Emitter &emit, Value x) {
  Value magnitude = emit.unary<AbsOp>(x);
  Value odds = emit.div(magnitude, emit.sub(1, magnitude));
  return restoreSign(emit, x,
                     emit.mul(emit.unary<Log1pOp>(emit.mul(odds, 2)), 0.5));
}

static Value gelu(Node &node, Emitter &emit, Value x) {
  if (node.getChoice("approximate", {"none", "tanh"}) == "tanh")
    return emit.unary<GeluTanhOp>(x);
  return emit.unary<GeluOp>(x);
}

template <Value (*gate)(Node &, Emitter &, Value)>
static Value importGated(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Value gated = gate(node, emit, emit.widen(x));
  Value linear = getInputOfShape(node, emit, 1, getShape(x));
  return emit.castLike(emit.mul(gated, emit.widen(linear)), x);
}

template <Value (*formula)(Node &, Emitter &, Value)>
static Value importFormula(Node &node, Emitter &emit) {
  Value x = node.input(0);
  return emit.castLike(formula(node, emit, emit.widen(x)), x);
}

static Value importClip(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Type type = getElementType(x);
  auto getBound = [&](StringRef name, size_t index, float fallback) -> Value {
    if (node.getOpset() >= 11 || node.input(index))
      return node.input(index);
    // The attributes' defaults are finite, so they clip infinities.
    std::optional<float> bound = node.getFloat(name);
    return bound || isa<FloatType>(type)
               ? emit.scalar(type, bound.value_or(fallback))
               : Value();
  };
  constexpr float largest = std::numeric_limits<float>::max();
  Value low = getBound("min", 1, -largest), high = getBound("max", 2, largest);
  Value result = low ? emit.max(x, emit.reshape(low, {})) : x;
  return high ? emit.min(result, emit.reshape(high, {})) : result;
}

static Value importGelu(Node &node, Emitter &emit) {
  return gelu(node, emit, node.input(0));
}

static Value importShrink(Node &node, Emitter &emit) {
  float bias = node.getFloat("bias").value_or(0);
  float limit = node.getFloat("lambd").value_or(0.5F);
  Value x = emit.widen(node.input(0));
  if (getElementType(x).isInteger())
    x = emit.cast(x, emit.getBuilder().getF64Type());
  Value isAbove = emit.compare(Comparison::Greater, x, limit);
  Value isBelow = emit.compare(Comparison::Less, x, -limit);
  Value result = emit.select(isAbove, emit.sub(x, bias), 0);
  return emit.castLike(emit.select(isBelow, emit.add(x, bias), result),
                       node.input(0));
}

static Value importPRelu(Node &node, Emitter &emit) {
  Value x = node.input(0);
  return rectify(emit, x,
                 emit.mul(x, emit.conform(node.input(1), getShape(x))));
}

ArrayRef<OpImporter> getActivationOps() {
  static constexpr OpImporter ops[] = {
      {"Acos", 1, 1, Takes::Floats, importFormula<inverseCosine>},
      {"Acosh", 1, 1, Takes::Floats, importFormula<inverseHyperbolicCosine>},
      {"Asin", 1, 1, Takes::Floats, importFormula<inverseSine>},
      {"Asinh", 1, 1, Takes::Floats, importFormula<inverseHyperbolicSine>},
      {"Atan", 1, 1, Takes::Floats, importUnary<AtanOp>},
      {"Atanh", 1, 1, Takes::Floats, importFormula<inverseHyperbolicTangent>},
      {"Celu", 1, 1, Takes::Floats, importFormula<celu>},
      {"Clip", 1, 3, Takes::Numbers, importClip},
      {"Cosh", 1, 1, Takes::Floats, importFormula<hyperbolicCosine>},
      {"Elu", 1, 1, Takes::Floats, importFormula<elu>},
      {"Expm1", 1, 1, Takes::Floats, importFormula<exponentialMinusOne>},
      {"GeGLU", 2, 2, Takes::Floats, importGated<gelu>},
      {"Gelu", 1, 1, Takes::Floats, importGelu},
      {"HardSigmoid", 1, 1, Takes::Floats, importFormula<hardSigmoid>},
      {"HardSwish", 1, 1, Takes::Floats, importFormula<hardSwish>},
      {"LeakyRelu", 1, 1, Takes::Floats, importFormula<leakyRelu>},
      {"Log1p", 1, 1, Takes::Floats, importUnary<Log1pOp>},
      {"Mish", 1, 1, Takes::Floats, importFormula<mish>},
      {"PRelu", 2, 2, Takes::Numbers, importPRelu},
      {"Relu", 1, 1, Takes::Numbers, importUnary<ReluOp>},
      {"Selu", 1, 1, Takes::Floats, importFormula<selu>},
      {"Shrink", 1, 1, Takes::Numbers, importShrink},
      {"Sigmoid", 1, 1, Takes::Floats, importUnary<SigmoidOp>},
      {"Sinh", 1, 1, Takes::Floats, importFormula<hyperbolicSine>},
      {"Softplus", 1, 1, Takes::Floats, importFormula<softplus>},
      {"Softsign", 1, 1, Takes::Floats, importFormula<softsign>},
      {"SwiGLU", 2, 2, Takes::Floats, importGated<swish>},
      {"Swish", 1, 1, Takes::Floats, importFormula<swish>},
      {"Tan", 1, 1, Takes::Floats, importFormula<tangent>},
      {"Tanh", 1, 1, Takes::Floats, importUnary<TanhOp>},
      {"ThresholdedRelu", 1, 1, Takes::Floats, importFormula<thresholdedRelu>},
  };
  return ops;
}

} // namespace rabbet::onnx
