// Matrix products.

#include "Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Value importMatMul(Node &node, Emitter &emit) {
  return multiplyMatrices(emit, node.input(0), node.input(1));
}

static Value importGemm(Node &node, Emitter &emit) {
  Value a = node.input(0), b = node.input(1), c = node.input(2);
  float alpha = node.getFloat("alpha").value_or(1);
  float beta = node.getFloat("beta").value_or(1);
  if (getRank(b) != 2 || (getRank(a) != 2 && node.getOpset() < 29))
    return emit.refuse("it multiplies matrices, not tensors of shapes " +
                       toString(getShape(a)) + " and " + toString(getShape(b)));
  if (node.getFlag("transA"))
    a = swapLastAxes(emit, a);
  if (node.getFlag("transB"))
    b = swapLastAxes(emit, b);
  Value result = multiplyMatrices(emit, a, b);
  if (!result)
    return {};

  // The factors are floats, even for integer matrices.
  bool needsFloats = getElementType(a).isInteger() && (alpha != 1 || beta != 1);
  auto scale = [&](Value term, float factor) {
    if (needsFloats)
      term = emit.cast(term, emit.getBuilder().getF64Type());
    return factor == 1 ? term : emit.mul(term, factor);
  };
  Shape shape = getShape(result);
  result = scale(result, alpha);
  if (c && beta != 0)
    result = emit.add(result, scale(emit.conform(c, shape), beta));
  return emit.castLike(result, a);
}

ArrayRef<OpImporter> getContractionOps() {
  static constexpr OpImporter ops[] = {
      {"Gemm", 2, 3, Takes::Numbers, importGemm},
      {"MatMul", 2, 2, Takes::Numbers, importMatMul},
  };
  return ops;
}

} // namespace rabbet::onnx
