// Matrix products.

#include "../OpTable.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Gives `matrices` the leading sizes `batch`, or 1 where it has that.
static Value conformBatch(Emitter &emit, Value matrices, Shape batch) {
  llvm::append_range(batch, ArrayRef<Size>(getShape(matrices)).take_back(2));
  return emit.conform(matrices, batch);
}

/// As NumPy's matmul.
static Value multiply(Emitter &emit, Value lhs, Value rhs) {
  if (getRank(lhs) == 0 || getRank(rhs) == 0)
    return emit.refuse("a scalar is not a matrix");
  bool isRow = getRank(lhs) == 1, isColumn = getRank(rhs) == 1;
  lhs = emit.raiseRank(lhs, 2);
  if (isColumn)
    rhs = emit.reshape(rhs, {getShape(rhs)[0], 1});

  if (getRank(rhs) > 2) {
    Shape left = getShape(lhs), right = getShape(rhs);
    left.pop_back_n(2);
    right.pop_back_n(2);
    std::optional<Shape> batch = emit.unify({left, right});
    if (!batch)
      return {};
    lhs = conformBatch(emit, lhs, *batch);
    rhs = conformBatch(emit, rhs, *batch);
  }
  Value result = emit.build<MatmulOp>(lhs, rhs);
  if (!result)
    return {};
  auto rank = static_cast<int64_t>(getRank(result));
  Integers added;
  if (isRow)
    added.push_back(rank - 2);
  if (isColumn)
    added.push_back(rank - 1);
  return emit.squeeze(result, added);
}

static Value importMatMul(Node &node, Emitter &emit) {
  return multiply(emit, node.input(0), node.input(1));
}

static Value swapLastAxes(Emitter &emit, Value matrices) {
  auto axes = llvm::to_vector(llvm::seq<int64_t>(getRank(matrices)));
  if (axes.size() < 2)
    return matrices;
  std::swap(axes.end()[-2], axes.back());
  return emit.transpose(matrices, axes);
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
  Value result = multiply(emit, a, b);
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
