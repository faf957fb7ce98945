// Convolutions and matrix products into which ONNX Runtime's optimiser has
// fused their neighbours. They are taken apart again, for Rabbet's own fusion.

#include "NamedActivation.h"
#include "Operands.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Nothing if the node has none, or after an error.
static std::optional<NamedActivation> readActivation(Node &node,
                                                     Emitter &emit) {
  StringRef name = node.getString("activation").value_or("");
  return name.empty() ? std::nullopt : findActivation(emit, "activation", name);
}

static Value activate(Node &node, Emitter &emit,
                      const std::optional<NamedActivation> &activation,
                      Value x) {
  if (!activation)
    return x;
  return emit.castLike(activation->apply(node, emit, emit.widen(x)),
                       node.input(0));
}

/// The last input is added before the activation.
static Value importFusedConv(Node &node, Emitter &emit) {
  std::optional<NamedActivation> activation = readActivation(node, emit);
  std::optional<SmallVector<float>> given = node.getFloats("activation_params");
  if (activation && activation->parameters > 0) {
    if (!given || std::ssize(*given) != activation->parameters)
      return emit.refuse(activation->name + " takes " +
                         Twine(activation->parameters) +
                         " of 'activation_params'");
    activation->alpha = given->front();
    activation->beta = given->back();
  }
  Value y = importAs("Conv", node, emit, node.getInputs().take_front(3));
  if (!y)
    return {};
  y = addBias(emit, y, getOptionalInput(node, emit, 3, getShape(y)));
  return activate(node, emit, activation, y);
}

static Value importFusedGemm(Node &node, Emitter &emit) {
  std::optional<NamedActivation> activation = readActivation(node, emit);
  node.ignore({"activation_alpha", "activation_beta", "activation_gamma"});
  if (activation) {
    StringRef second =
        activation->name == "Selu" ? "activation_gamma" : "activation_beta";
    activation->alpha =
        node.getFloat("activation_alpha").value_or(activation->alpha);
    activation->beta = node.getFloat(second).value_or(activation->beta);
  }
  return activate(node, emit, activation,
                  importAs("Gemm", node, emit, node.getInputs()));
}

static Value importFusedMatMul(Node &node, Emitter &emit) {
  auto arrange = [&](Value x, StringRef batchFlag, StringRef matrixFlag) {
    if (node.getFlag(batchFlag) && getRank(x) > 2)
      x = moveAxis(emit, x, 0, getRank(x) - 2);
    return node.getFlag(matrixFlag) ? swapLastAxes(emit, x) : x;
  };
  Value a = arrange(node.input(0), "transBatchA", "transA");
  Value b = arrange(node.input(1), "transBatchB", "transB");
  return emit.mul(multiplyMatrices(emit, a, b),
                  node.getFloat("alpha").value_or(1));
}

ArrayRef<OpImporter> getFusedProductOps() {
  static constexpr OpImporter ops[] = {
      {"com.microsoft.FusedConv", 2, 4, Takes::Floats, importFusedConv},
      {"com.microsoft.FusedGemm", 2, 3, Takes::Floats, importFusedGemm},
      {"com.microsoft.FusedMatMul", 2, 2, Takes::Floats, importFusedMatMul},
      // What older optimisers call it.
      {"com.microsoft.TransposeMatMul", 2, 2, Takes::Floats, importFusedMatMul},
  };
  return ops;
}

} // namespace rabbet::onnx
