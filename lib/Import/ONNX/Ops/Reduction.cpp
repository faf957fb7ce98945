// Reductions and running totals.

#include "../ControlFlow.h"
#include "../OpTable.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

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

template <Reduction extreme>
static Value importArgExtreme(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool keepAxis = node.getFlag("keepdims", true);
  bool last = node.getFlag("select_last_index");
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(x));
  if (!axis)
    return {};
  Value result = findExtreme(emit, x, extreme, *axis, last);
  return keepAxis ? result : emit.squeeze(result, *axis);
}

/// Tries the axes from `first` on, for an `axis` that only a run can tell.
static Value chooseAxis(Node &node, Emitter &emit, const Size &axis,
                        int64_t first, function_ref<Value(int64_t)> build) {
  if (first + 1 >= static_cast<int64_t>(getRank(node.input(0))))
    return build(first);
  std::optional<Tensors> results = buildIf(
      node, emit,
      emit.compare(Comparison::Equal, emit.sizes(axis, {}),
                   static_cast<double>(first)),
      [&] { return Tensors{build(first)}; },
      [&] { return Tensors{chooseAxis(node, emit, axis, first + 1, build)}; });
  return results ? results->front() : Value();
}

template <Cumulation cumulation>
static Value importCumulation(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool exclusive = node.getFlag("exclusive"), reverse = node.getFlag("reverse");
  auto build = [&](int64_t axis) {
    return emit.build<CumulateOp>(x, cumulation, axis, exclusive, reverse);
  };
  std::optional<Shape> axes = node.getSizesInput(1);
  if (!axes)
    return {};
  if (axes->size() != 1)
    return emit.refuse("it takes one axis, not " + Twine(axes->size()));
  Size axis = axes->front(), rank = static_cast<int64_t>(getRank(x));
  if (axis.isConstant()) {
    std::optional<int64_t> known =
        node.resolveAxis(axis.getOffset(), getRank(x));
    return known ? build(*known) : Value();
  }
  constexpr auto atMost = SizeCondition::Relation::AtMost;
  if (!node.require(
          {atMost, axis, rank - 1, "axis {} is beyond the last, {}"}) ||
      !node.require({atMost, 0 - rank, axis, "the first axis is {}, not {}"}))
    return {};
  return chooseAxis(node, emit, axis + rank * isLess(axis, 0), 0, build);
}

static Value importLogCumSumExp(Node &node, Emitter &emit) {
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(node.input(0)));
  if (!axis)
    return {};
  return emit.build<CumulateOp>(node.input(0), Cumulation::LogSumExp, *axis);
}

ArrayRef<OpImporter> getReductionOps() {
  using enum Reduction;
  static constexpr OpImporter ops[] = {
      {"ArgMax", 1, 1, Takes::Numbers, importArgExtreme<Max>},
      {"ArgMin", 1, 1, Takes::Numbers, importArgExtreme<Min>},
      {"CumProd", 2, 2, Takes::Numbers, importCumulation<Cumulation::Product>},
      {"CumSum", 2, 2, Takes::Numbers, importCumulation<Cumulation::Sum>},
      {"LogCumSumExp", 1, 1, Takes::Floats, importLogCumSumExp},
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
