// Reductions and running sums.

#include "../OpTable.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

using Axes = ArrayRef<int64_t>;

template <Reduction reduction>
static Value combine(Emitter &emit, Value x, Axes axes) {
  if (!getElementType(x).isInteger(1))
    return emit.reduce(x, reduction, axes);
  Value bytes = emit.cast(x, emit.getBuilder().getIntegerType(8, false));
  return emit.reduce(bytes, reduction, axes);
}

static Value toFloats(Emitter &emit, Value x) {
  if (getElementType(x).isInteger())
    return emit.cast(x, emit.getBuilder().getF64Type());
  return x;
}

static Value sumSquares(Emitter &emit, Value x, Axes axes) {
  return emit.reduce(emit.mul(x, x), Reduction::Sum, axes);
}

static Value normL1(Emitter &emit, Value x, Axes axes) {
  return emit.reduce(emit.unary<AbsOp>(x), Reduction::Sum, axes);
}

static Value normL2(Emitter &emit, Value x, Axes axes) {
  return emit.unary<SqrtOp>(sumSquares(emit, toFloats(emit, x), axes));
}

static Value logSum(Emitter &emit, Value x, Axes axes) {
  return emit.unary<LogOp>(
      emit.reduce(toFloats(emit, x), Reduction::Sum, axes));
}

/// Shifts by the maximum, where that is finite, so that nothing overflows.
static Value logSumExp(Emitter &emit, Value x, Axes axes) {
  x = toFloats(emit, x);
  Value largest = emit.reduce(x, Reduction::Max, axes);
  Value isFinite =
      emit.compare(Comparison::Less, emit.unary<AbsOp>(largest), INFINITY);
  Value shift = emit.select(isFinite, largest, 0);
  return emit.add(logSum(emit, emit.unary<ExpOp>(emit.sub(x, shift)), axes),
                  shift);
}

/// The axes are an input from opset `since` on.
template <Value (*formula)(Emitter &, Value, Axes), int64_t since = 18>
static Value importReduce(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool keepAxes = node.getFlag("keepdims", true);
  bool emptyMeansNone = node.getFlag("noop_with_empty_axes");
  std::optional<Integers> axes = node.getIntsOperand("axes", 1, since);
  if (axes)
    axes = node.resolveAxes(*axes, getRank(x));
  if (!axes)
    return {};
  if (axes->empty() && !emptyMeansNone)
    llvm::append_range(*axes, llvm::seq<int64_t>(getRank(x)));
  Value result = emit.castLike(formula(emit, emit.widen(x), *axes), x);
  return keepAxes ? result : emit.squeeze(result, *axes);
}

/// The first or last position that holds the extreme, which a NaN always is.
template <Reduction extreme>
static Value importArgExtreme(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool keepAxis = node.getFlag("keepdims", true);
  bool last = node.getFlag("select_last_index");
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(x));
  if (!axis)
    return {};
  Size count = getShape(x)[*axis];
  Value isExtreme =
      emit.compare(Comparison::Equal, x, emit.reduce(x, extreme, *axis));
  if (isa<FloatType>(getElementType(x)))
    isExtreme =
        emit.binary<OrOp>(isExtreme, emit.compare(Comparison::NotEqual, x, x));
  Value positions = emit.iota(count, *axis, getRank(x));
  Value candidates =
      emit.select(isExtreme, positions, emit.sizes(last ? 0 : count, {}));
  Value result =
      emit.reduce(candidates, last ? Reduction::Max : Reduction::Min, *axis);
  return keepAxis ? result : emit.squeeze(result, *axis);
}

/// Each result is a masked sum of its whole row, so the time is quadratic in
/// the row's length.
static Value importCumSum(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool exclusive = node.getFlag("exclusive"), reverse = node.getFlag("reverse");
  std::optional<Integers> axes = node.getIntsInput(1);
  if (!axes)
    return {};
  if (axes->size() != 1)
    return emit.refuse("it takes one axis, not " + Twine(axes->size()));
  std::optional<int64_t> axis = node.resolveAxis(axes->front(), getRank(x));
  if (!axis)
    return {};

  Shape shape = getShape(x);
  Size count = shape[*axis];
  shape.insert(shape.begin() + *axis, 1);
  Value target = emit.iota(count, *axis, shape.size());
  Value source = emit.iota(count, *axis + 1, shape.size());
  if (reverse)
    std::swap(source, target);
  Value counts = emit.compare(
      exclusive ? Comparison::Less : Comparison::LessEqual, source, target);
  Value terms = emit.select(counts, emit.reshape(emit.widen(x), shape), 0);
  Value sums = emit.reduce(terms, Reduction::Sum, *axis + 1);
  return emit.reshape(emit.castLike(sums, x), getShape(x));
}

ArrayRef<OpImporter> getReductionOps() {
  using enum Reduction;
  static constexpr OpImporter ops[] = {
      {"ArgMax", 1, 1, Takes::Numbers, importArgExtreme<Max>},
      {"ArgMin", 1, 1, Takes::Numbers, importArgExtreme<Min>},
      {"CumSum", 2, 2, Takes::Numbers, importCumSum},
      {"ReduceL1", 1, 2, Takes::Numbers, importReduce<normL1>},
      {"ReduceL2", 1, 2, Takes::Numbers, importReduce<normL2>},
      {"ReduceLogSum", 1, 2, Takes::Numbers, importReduce<logSum>},
      {"ReduceLogSumExp", 1, 2, Takes::Numbers, importReduce<logSumExp>},
      {"ReduceMax", 1, 2, Takes::Anything, importReduce<combine<Max>>},
      {"ReduceMean", 1, 2, Takes::Numbers, importReduce<combine<Mean>>},
      {"ReduceMin", 1, 2, Takes::Anything, importReduce<combine<Min>>},
      {"ReduceProd", 1, 2, Takes::Numbers, importReduce<combine<Product>>},
      {"ReduceSum", 1, 2, Takes::Numbers, importReduce<combine<Sum>, 13>},
      {"ReduceSumSquare", 1, 2, Takes::Numbers, importReduce<sumSquares>},
  };
  return ops;
}

} // namespace rabbet::onnx
