// Classification losses.

#include "NodeInputs.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Value getNegativeLikelihood(Node &node, Emitter &emit, Value logs) {
  StringRef reduction = node.getChoice("reduction", {"mean", "sum", "none"});
  std::optional<int64_t> ignored = node.getInt("ignore_index");
  if (!logs)
    return {};
  if (!getElementType(node.input(1)).isInteger())
    return emit.refuse("the labels " + node.quoteInput(1) +
                       " must be integers");
  Shape shape = getShape(logs), labelShape = shape;
  Size classes = shape[1];
  labelShape.erase(labelShape.begin() + 1);
  shape[1] = 1;
  Value labels =
      emit.reshape(getInputOfShape(node, emit, 1, labelShape), shape);
  labels = emit.cast(labels, emit.getBuilder().getI64Type());
  Value isIgnored = ignored ? emit.compare(Comparison::Equal, labels,
                                           emit.sizes(Size(*ignored), {}))
                            : Value();
  auto dropIgnored = [&](Value x) {
    return ignored ? emit.select(isIgnored, 0, x) : x;
  };
  labels = dropIgnored(labels);

  Value weights =
      node.input(2)
          ? gather(emit, emit.widen(getInputOfShape(node, emit, 2, classes)),
                   labels, 0)
          : emit.broadcast(emit.scalar(getElementType(logs), 1), shape);
  Value picked = emit.build<GatherElementsOp>(logs, labels, 1);
  Value losses = dropIgnored(emit.mul(emit.unary<NegOp>(picked), weights));
  auto addUp = [&](Value x) {
    return emit.reshape(
        emit.reduce(emit.reshape(x, product(shape)), Reduction::Sum, 0), {});
  };
  Value result =
      reduction == "none" ? emit.reshape(losses, labelShape) : addUp(losses);
  if (reduction == "mean")
    result = emit.div(result, addUp(dropIgnored(weights)));
  return emit.castLike(result, node.input(0));
}

static Value importNegativeLogLikelihoodLoss(Node &node, Emitter &emit) {
  if (!checkRank(node, emit, 2))
    return {};
  return getNegativeLikelihood(node, emit, emit.widen(node.input(0)));
}

static Value importSoftmaxCrossEntropyLoss(Node &node, Emitter &emit) {
  if (!checkRank(node, emit, 2))
    return {};
  Value logs =
      emit.build<SoftmaxOp>(emit.widen(node.input(0)), 1, /*log=*/true);
  node.setOutput(1, emit.castLike(logs, node.input(0)));
  return getNegativeLikelihood(node, emit, logs);
}

ArrayRef<OpImporter> getLossOps() {
  static constexpr OpImporter ops[] = {
      {"NegativeLogLikelihoodLoss", 2, 3, Takes::Floats,
       importNegativeLogLikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", 2, 3, Takes::Floats,
       importSoftmaxCrossEntropyLoss},
  };
  return ops;
}

} // namespace rabbet::onnx
