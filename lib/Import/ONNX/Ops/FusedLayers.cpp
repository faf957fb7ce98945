// The other layers that ONNX Runtime's optimisers fuse. They are taken apart
// again, for Rabbet's own fusion.

#include "Quantization.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Normalises the last axis of `x`, whose 16-bit floats have been widened.
static Value normalize(Node &node, Emitter &emit, Value x, bool centered,
                       Value gain, Value shift) {
  if (!x || !gain)
    return {};
  Shape shape = getShape(x);
  Value normed = emit.build<NormOp>(
      x, Integers{std::ssize(shape) - 1},
      APFloat(node.getFloat("epsilon").value_or(1e-12F)), centered);
  return addBias(emit, emit.mul(normed, emit.conform(emit.widen(gain), shape)),
                 emit.conform(emit.widen(shift), shape));
}

template <bool centered>
static Value importSkipNormalization(Node &node, Emitter &emit) {
  if (!checkRank(node, emit, 1))
    return {};
  Value x = node.input(0);
  auto getVector = [&](size_t index) {
    return emit.widen(getOptionalInput(node, emit, index, getShape(x).back()));
  };
  // With the bias first, both sums join the matmul that gave the input.
  Value sum = addBias(emit, emit.widen(x), getVector(centered ? 4 : 3));
  sum = emit.add(sum, emit.conform(emit.widen(node.input(1)), getShape(x)));
  node.setOutput(3, emit.castLike(sum, x));
  Value gain = getVector(2), shift = centered ? getVector(3) : Value();
  return emit.castLike(normalize(node, emit, sum, centered, gain, shift), x);
}

static Value importSimplifiedLayerNormalization(Node &node, Emitter &emit) {
  return importAs("RMSNormalization", node, emit, node.getInputs());
}

/// `decode` gives the floats of an input, or of rows picked from it. The tables
/// of words, positions and segments are inputs 2 to 4.
static Value embed(Node &node, Emitter &emit, Value positions,
                   function_ref<Value(size_t index, Value stored)> decode) {
  node.ignore({"mask_index_type"});
  std::optional<Shape> tokens = getShapeOf(node, emit, 0, {"batch", "length"});
  if (!tokens || !checkTogether(node, emit, 1, 4))
    return {};
  auto lookUp = [&](size_t table, Value rows) -> Value {
    if (!getShapeOf(node, emit, table, {"rows", "features"}))
      return {};
    Value stored = node.input(table);
    return decode(table, rows ? gather(emit, stored, rows, 0)
                              : emit.slice(stored, 0, 0, (*tokens)[1]));
  };
  Value sum = lookUp(2, node.input(0));
  sum = emit.add(sum, lookUp(3, emit.conform(positions, *tokens)));
  if (Value segments = getOptionalInput(node, emit, 1, *tokens))
    sum = emit.add(sum, lookUp(4, segments));
  if (!node.input(5) || !node.input(6))
    return emit.refuse("it needs 'gamma' and 'beta'");

  Type i32 = emit.getBuilder().getI32Type();
  Value counts = emit.broadcast(emit.scalar(i32, 0), tokens->front());
  if (Value mask = getOptionalInput(node, emit, 7, *tokens)) {
    Value ones = emit.cast(emit.compare(Comparison::Equal, mask, 1), i32);
    counts = emit.squeeze(emit.reduce(ones, Reduction::Sum, 1), 1);
  }
  node.setOutput(1, counts);
  node.setOutput(2, sum);
  Value gain = decode(5, node.input(5)), shift = decode(6, node.input(6));
  return normalize(node, emit, sum, /*centered=*/true, gain, shift);
}

static Value importEmbedLayerNormalization(Node &node, Emitter &emit) {
  Value y = embed(node, emit, node.input(8),
                  [&](size_t, Value stored) { return emit.widen(stored); });
  if (!y)
    return {};
  if (node.isOutputUsed(2))
    node.setOutput(2, emit.castLike(node.getOutput(2), node.input(2)));
  return emit.castLike(y, node.input(2));
}

/// Inputs 2 to 6 have their scales from 8 on, and their zero points from 13.
static Value importQEmbedLayerNormalization(Node &node, Emitter &emit) {
  return embed(node, emit, {}, [&](size_t index, Value codes) -> Value {
    if (!checkTogether(node, emit, index, index + 6))
      return {};
    return dequantize(emit, {codes, getPerTensor(node, emit, index + 6),
                             getPerTensor(node, emit, index + 11)});
  });
}

template <typename Activation>
static Value importBiased(Node &node, Emitter &emit) {
  Value x = node.input(0);
  return emit.unary<Activation>(
      addBias(emit, x, emit.conform(node.input(1), getShape(x))));
}

static Value importQuickGelu(Node &node, Emitter &emit) {
  float alpha = node.getFloat("alpha").value_or(1.702F);
  Value x = emit.widen(node.input(0));
  Value y = alpha == 1 ? emit.unary<SiluOp>(x)
                       : emit.mul(x, emit.unary<SigmoidOp>(emit.mul(x, alpha)));
  return emit.castLike(y, node.input(0));
}

ArrayRef<OpImporter> getFusedLayerOps() {
  static constexpr OpImporter ops[] = {
      // ONNX Runtime keeps it in ONNX's own domain.
      {"SimplifiedLayerNormalization", 2, 2, Takes::Floats,
       importSimplifiedLayerNormalization},
      {"com.microsoft.BiasGelu", 2, 2, Takes::Floats, importBiased<GeluOp>},
      {"com.microsoft.EmbedLayerNormalization", 1, 9, Takes::Integers,
       importEmbedLayerNormalization},
      {"com.microsoft.FastGelu", 1, 2, Takes::Floats, importBiased<GeluTanhOp>},
      {"com.microsoft.Gelu", 1, 1, Takes::Floats, importUnary<GeluOp>},
      {"com.microsoft.QEmbedLayerNormalization", 1, 18, Takes::Integers,
       importQEmbedLayerNormalization},
      {"com.microsoft.QuickGelu", 1, 1, Takes::Floats, importQuickGelu},
      {"com.microsoft.SkipLayerNormalization", 3, 5, Takes::Floats,
       importSkipNormalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, Takes::Floats,
       importSkipNormalization<false>},
  };
  return ops;
}

} // namespace rabbet::onnx
