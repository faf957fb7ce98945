// Matrix products and determinants.

#include "NodeInputs.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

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

  // The factors are float32, whatever the matrices are.
  auto scale = [&](Value term, float factor) {
    if (alpha != 1 || beta != 1)
      term = getElementType(a).isInteger()
                 ? emit.cast(term, emit.getBuilder().getF64Type())
                 : emit.widen(term);
    return factor == 1 ? term : emit.mul(term, factor);
  };
  Shape shape = getShape(result);
  result = scale(result, alpha);
  if (c && beta != 0)
    result = emit.add(result, scale(emit.conform(c, shape), beta));
  return emit.castLike(result, a);
}

/// A sum of products that reads each chosen matrix in place, where a matrix
/// product would first copy it for its row.
static Value importGroupedMatMul(Node &node, Emitter &emit) {
  bool isTransposed = node.getFlag("transB");
  Shape rows = getShape(node.input(0)), stack = getShape(node.input(1));
  if (rows.size() != 2 || stack.size() != 3 || getRank(node.input(2)) != 2)
    return emit.refuse("it takes a matrix, a stack of matrices and a matrix of "
                       "indices");
  int64_t depthAxis = isTransposed ? 2 : 1;
  stack[depthAxis] = rows[1];
  Value weights = getInputOfShape(node, emit, 1, stack);
  Value indices =
      getInputOfShape(node, emit, 2, {rows[0], getShape(node.input(2))[1]});
  Shape spread = {rows[0], 1, 1, 1};
  spread[depthAxis + 1] = rows[1];
  Value x = emit.widen(emit.reshape(node.input(0), spread));
  Value terms = emit.mul(emit.widen(gather(emit, weights, indices, 0)), x);
  Value result = emit.squeeze(emit.reduce(terms, Reduction::Sum, depthAxis + 1),
                              depthAxis + 1);
  if (node.input(3)) {
    Value bias =
        getInputOfShape(node, emit, 3, {stack[0], stack[3 - depthAxis]});
    result = emit.add(result, emit.widen(gather(emit, bias, indices, 0)));
  }
  return emit.castLike(result, node.input(0));
}

/// One step of Gaussian elimination with partial pivoting. Leaves the minors in
/// `matrices`, and gives their factor.
static Value eliminate(Emitter &emit, Value &matrices) {
  Shape shape = getShape(matrices);
  Size rest = shape[1] - 1;
  Value chosen =
      findExtreme(emit, emit.unary<AbsOp>(emit.slice(matrices, 2, 0, 1)),
                  Reduction::Max, 1);
  Value row = emit.build<GatherElementsOp>(
      matrices, emit.broadcast(chosen, {shape[0], 1, shape[2]}), 1);
  Value isChosen = emit.compare(Comparison::Equal,
                                emit.add(emit.iota(rest, 1, 3), 1), chosen);
  Value first = emit.slice(matrices, 1, 0, 1);
  Value others = emit.select(isChosen, first, emit.slice(matrices, 1, 1, rest));

  Value pivot = emit.slice(row, 2, 0, 1);
  Value divisor =
      emit.select(emit.compare(Comparison::Equal, pivot, 0), 1, pivot);
  Value factors = emit.div(emit.slice(others, 2, 0, 1), divisor);
  Value removed = emit.mul(factors, emit.slice(row, 2, 1, rest));
  matrices = emit.sub(emit.slice(others, 2, 1, rest), removed);
  Value isSwapped = emit.compare(Comparison::NotEqual, chosen, 0);
  return emit.select(isSwapped, emit.unary<NegOp>(pivot), pivot);
}

static Value importDet(Node &node, Emitter &emit) {
  // Each row costs a few kernels.
  constexpr int64_t maxRows = 64;
  Shape shape = getShape(node.input(0));
  std::optional<int64_t> rows =
      shape.size() < 2 ? std::nullopt : shape.back().getConstant();
  if (!rows || shape.end()[-2] != *rows || *rows > maxRows)
    return emit.refuse("it takes square matrices of a constant size up to " +
                       Twine(maxRows) + ", not " + toString(shape));
  shape.pop_back_n(2);
  if (*rows == 0)
    return emit.broadcast(emit.scalar(getElementType(node.input(0)), 1), shape);
  Value matrices =
      emit.reshape(emit.widen(node.input(0)), {product(shape), *rows, *rows});
  Value result = emit.scalar(getElementType(matrices), 1);
  for (int64_t row = 1; row < *rows; ++row)
    result = emit.mul(result, eliminate(emit, matrices));
  return emit.castLike(emit.reshape(emit.mul(result, matrices), shape),
                       node.input(0));
}

ArrayRef<OpImporter> getContractionOps() {
  static constexpr OpImporter ops[] = {
      {"Det", 1, 1, Takes::Floats, importDet},
      {"Gemm", 2, 3, Takes::Numbers, importGemm},
      {"GroupedMatMul", 3, 4, Takes::Floats, importGroupedMatMul},
      {"MatMul", 2, 2, Takes::Numbers, importMatMul},
  };
  return ops;
}

} // namespace rabbet::onnx
