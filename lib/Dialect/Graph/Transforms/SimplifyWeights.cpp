// Moves per-channel arithmetic that follows a convolution or a matmul into its
// weights and bias. The new weights are ops on constants, evaluated later.
//
// Scalars are left alone: they cost nothing in an epilogue, and are what
// rounding tricks and range scaling are made of.

#include "Simplify.h"

#include "rabbet/Support/Weights.h"

#include <cmath>

using namespace mlir;
using namespace rabbet::graph;

namespace {
/// `contraction(input, weights) + bias`, which nothing else reads.
struct Layer {
  Operation *contraction;
  /// Where the output channels are, in the result and in the weights.
  int64_t resultAxis, weightsAxis;
  /// Null if there is none.
  Value bias = {};
};
} // namespace

static std::optional<Layer> matchContraction(Value value) {
  if (auto matmul = value.getDefiningOp<MatmulOp>())
    return Layer{matmul, matmul.getType().getRank() - 1,
                 matmul.getRhs().getType().getRank() - 1};
  auto conv = value.getDefiningOp<ConvOp>();
  if (!conv || conv.parseResultLayout().hasBlocks() ||
      conv.parseKernelLayout().hasBlocks())
    return std::nullopt;
  return Layer{conv, conv.parseResultLayout().getPosition(1),
               conv.parseKernelLayout().getPosition(0)};
}

/// Whether `value` is a constant with one element for each output channel.
static bool isPerChannel(Value value, const Layer &layer,
                         ConstantQuery &constants) {
  Shape result = getShape(layer.contraction->getResult(0));
  Shape wanted(result.size(), 1);
  wanted[layer.resultAxis] = result[layer.resultAxis];
  return getShape(value) == wanted && !getSplatValue(value) &&
         constants.isConstant(value);
}

/// A layer must not move into a loop that reads it.
static bool isReadOnceNearby(Value value) {
  return value.hasOneUse() &&
         !value.isUsedOutsideOfBlock(value.getParentBlock());
}

/// Matches only `f32`: scaled weights could leave a narrower type's range.
static std::optional<Layer> matchLayer(Value value, ConstantQuery &constants) {
  if (!isReadOnceNearby(value) ||
      !cast<ShapedType>(value.getType()).getElementType().isF32())
    return std::nullopt;
  auto add = value.getDefiningOp<AddOp>();
  if (!add)
    return matchContraction(value);
  std::optional<Layer> layer = matchContraction(add.getLhs());
  if (!layer || !isReadOnceNearby(add.getLhs()) ||
      !isPerChannel(add.getRhs(), *layer, constants))
    return std::nullopt;
  layer->bias = add.getRhs();
  return layer;
}

/// Whether a literal has an element that would make weights infinite. Those of
/// both signs would then add up to NaN, where the model gives an infinity.
static bool blowsUp(Value scale, bool divides) {
  while (auto reshape = scale.getDefiningOp<ReshapeOp>())
    scale = reshape.getInput();
  auto literal = scale.getDefiningOp<ConstantOp>();
  if (!literal)
    return false;
  SmallVector<char> storage;
  FailureOr<ArrayRef<char>> bytes =
      rabbet::getWeightBytes(literal.getValue(), storage);
  for (size_t at = 0; succeeded(bytes) && at < bytes->size();
       at += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, bytes->data() + at, sizeof(float));
    if (!std::isfinite(divides ? 1 / element : element))
      return true;
  }
  return false;
}

/// `(x * w + b) * s` is `x * (w * s) + b * s`, and likewise for a quotient.
template <typename Op>
static LogicalResult foldScale(Op op, PatternRewriter &rewriter,
                               ConstantQuery &constants) {
  Value scale = op.getRhs();
  std::optional<Layer> layer = matchLayer(op.getLhs(), constants);
  if (!layer || !isPerChannel(scale, *layer, constants))
    return rewriter.notifyMatchFailure(op, "not a layer's per-channel scale");
  Value weights = layer->contraction->getOperand(1);
  if (!constants.isConstant(weights) || !weights.hasOneUse())
    return rewriter.notifyMatchFailure(op, "the weights vary or are shared");
  if (blowsUp(scale, std::is_same_v<Op, DivOp>))
    return rewriter.notifyMatchFailure(op, "the scale is not finite");

  Location location = op.getLoc();
  Shape shape(getShape(weights).size(), 1);
  shape[layer->weightsAxis] = getShape(scale)[layer->resultAxis];
  Value scaled = build<Op>(rewriter, location, weights,
                           buildReshape(rewriter, location, scale, shape));
  Operation *contraction = layer->contraction->clone();
  contraction->setOperand(1, scaled);
  contraction->setLoc(rewriter.getFusedLoc({contraction->getLoc(), location}));
  Value result = rewriter.insert(contraction)->getResult(0);
  if (layer->bias)
    result = build<AddOp>(rewriter, op.getLhs().getLoc(), result,
                          build<Op>(rewriter, location, layer->bias, scale));
  rewriter.replaceOp(op, result);
  return success();
}

/// `(y + a) + b` is `y + (a + b)`, and `y - b` is `y + -b`.
template <typename Op>
static LogicalResult foldBias(Op op, PatternRewriter &rewriter,
                              ConstantQuery &constants) {
  constexpr bool subtracts = std::is_same_v<Op, SubOp>;
  std::optional<Layer> layer = matchLayer(op.getLhs(), constants);
  if (!layer || !isPerChannel(op.getRhs(), *layer, constants))
    return rewriter.notifyMatchFailure(op, "not a layer's per-channel shift");
  if (!layer->bias && !subtracts)
    return rewriter.notifyMatchFailure(op, "is the bias already");
  Value bias = layer->bias
                   ? build<Op>(rewriter, op.getLoc(), layer->bias, op.getRhs())
                   : build<NegOp>(rewriter, op.getLoc(), op.getRhs());
  Value product = layer->contraction->getResult(0);
  Location location = getLocationBetween(
      {product, op.getRhs(), layer->bias ? layer->bias : product}, op);
  rewriter.replaceOp(op, build<AddOp>(rewriter, location, product, bias));
  return success();
}

void rabbet::graph::addWeightPatterns(Rewrites &rewrites) {
  rewrites.add(foldScale<MulOp>);
  rewrites.add(foldScale<DivOp>);
  rewrites.add(foldBias<AddOp>);
  rewrites.add(foldBias<SubOp>);
}
