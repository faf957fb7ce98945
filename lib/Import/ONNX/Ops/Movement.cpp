// Ops that join, cut, pad or pick elements.

#include "../OpTable.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

#include <numeric>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Value importConcat(Node &node, Emitter &emit) {
  std::optional<int64_t> axis = node.getInt("axis");
  if (!axis)
    return emit.refuse("the attribute 'axis' is missing");
  axis = node.resolveAxis(*axis, getRank(node.input(0)));
  if (!axis)
    return {};
  if (node.getInputs().size() == 1)
    return node.input(0);
  return emit.build<ConcatOp>(ValueRange(node.getInputs()), *axis);
}

/// A slice's bound as a position from `lowest` to `highest`. A negative bound
/// counts from `extent`.
static Size clampBound(const Size &bound, const Size &extent,
                       const Size &lowest, const Size &highest) {
  // Exporters write "as far as it goes" as a limit of int32 or int64. Knowing
  // that keeps a min or max out of every later size.
  if (std::optional<int64_t> constant = bound.getConstant();
      constant && !extent.isConstant()) {
    constexpr int64_t beyondMemory = int64_t{1} << 48;
    if (*constant == INT32_MAX || *constant >= beyondMemory)
      return highest;
    if (*constant == INT32_MIN || *constant == -INT32_MAX ||
        *constant <= -beyondMemory)
      return Size::min(lowest, highest);
  }
  Size position = bound + extent * isLess(bound, 0);
  return Size::min(Size::max(position, lowest), highest);
}

static Value importSlice(Node &node, Emitter &emit) {
  Value x = node.input(0);
  std::optional<Shape> starts = node.getSizesOperand("starts", 1, 10);
  std::optional<Shape> ends = node.getSizesOperand("ends", 2, 10);
  std::optional<Integers> axes = node.getIntsOperand("axes", 3, 10);
  std::optional<Integers> steps = node.getIntsOperand("steps", 4, 10);
  if (!starts || !ends || !axes || !steps)
    return {};
  size_t count = starts->size();
  if (count == 0 && !node.input(1))
    return emit.refuse("'starts' is missing");
  if (axes->empty())
    llvm::append_range(*axes, llvm::seq<int64_t>(count));
  if (steps->empty())
    steps->assign(count, 1);
  if (ends->size() != count || axes->size() != count || steps->size() != count)
    return emit.refuse("the starts, ends, axes and steps differ in length");
  if (llvm::is_contained(*steps, 0))
    return emit.refuse("a step must not be zero");
  axes = node.resolveAxes(*axes, getRank(x));
  if (!axes)
    return {};

  Shape sizes = getShape(x), firsts(sizes.size(), 0);
  Integers strides(sizes.size(), 1);
  for (auto [start, end, axis, step] :
       llvm::zip(*starts, *ends, *axes, *steps)) {
    Size extent = sizes[axis];
    Size highest = step > 0 ? extent : extent - 1;
    firsts[axis] = clampBound(start, extent, 0, highest);
    Size stop = clampBound(end, extent, step > 0 ? 0 : -1, highest);
    Size distance = step > 0 ? stop - firsts[axis] : firsts[axis] - stop;
    // No axis is longer, and the sums below cannot overflow.
    constexpr int64_t longestStep = int64_t{1} << 48;
    strides[axis] = std::clamp(step, -longestStep, longestStep);
    sizes[axis] = Size::max(distance, 0).ceilDiv(std::abs(strides[axis]));
  }
  return emit.build<SliceOp>(x, firsts, sizes, strides);
}

static Value importSplit(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Shape shape = getShape(x);
  auto count = static_cast<int64_t>(node.getNumOutputs());
  std::optional<int64_t> declared = node.getInt("num_outputs");
  std::optional<Shape> sizes = node.getSizesOperand("split", 1, 13);
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), shape.size());
  if (!sizes || !axis)
    return {};
  Size extent = shape[*axis];
  if (sizes->empty()) {
    sizes->assign(count, extent.ceilDiv(count));
    // With `num_outputs`, the last part may be smaller.
    if (declared)
      sizes->back() = extent - sizes->front() * (count - 1);
  }
  if (std::ssize(*sizes) != count || declared.value_or(count) != count)
    return emit.refuse("it has " + Twine(count) +
                       " outputs, but asks for another number of parts");

  Size total = std::accumulate(sizes->begin(), sizes->end(), Size(0));
  if ((total != extent && (total - extent).isConstant()) ||
      llvm::any_of(*sizes, [](const Size &size) { return size.isAtMost(-1); }))
    return emit.refuse("cannot split an axis of size " + extent.str() +
                       " into " + toString(*sizes));
  // The reshape checks the total at run time.
  shape[*axis] = total;
  x = emit.reshape(x, shape);
  Size start = 0;
  for (auto [index, size] : llvm::enumerate(*sizes)) {
    node.setOutput(index, emit.slice(x, *axis, start, size));
    start = start + size;
  }
  return node.getOutput(0);
}

static Value crop(Emitter &emit, Value x, ArrayRef<Size> low,
                  ArrayRef<Size> high) {
  for (size_t axis = 0; x && axis < low.size(); ++axis)
    x = emit.slice(x, axis, low[axis],
                   getShape(x)[axis] - low[axis] - high[axis]);
  return x;
}

static Value importPad(Node &node, Emitter &emit) {
  Value x = node.input(0);
  size_t rank = getRank(x);
  auto mode = symbolizePadMode(
      node.getChoice("mode", {"constant", "reflect", "edge", "wrap"}));
  Value value = node.input(2) ? emit.reshape(node.input(2), {})
                              : emit.scalar(getElementType(x),
                                            node.getFloat("value").value_or(0));
  std::optional<Shape> pads = node.getSizesOperand("pads", 1, 11);
  std::optional<Integers> axes =
      node.input(3) ? node.getIntsInput(3)
                    : llvm::to_vector_of<int64_t>(llvm::seq<int64_t>(rank));
  if (axes)
    axes = node.resolveAxes(*axes, rank);
  if (!mode || !pads || !axes)
    return {};
  if (pads->size() != 2 * axes->size())
    return emit.refuse("the pads " + toString(*pads) + " must be " +
                       Twine(2 * axes->size()) + " numbers, two an axis");

  // Negative pads crop: before the border is copied from what is left, but
  // after a constant one is added, which they may then cut into.
  Shape low(rank, 0), high(rank, 0), cropLow = low, cropHigh = high;
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    Size before = (*pads)[index], after = (*pads)[index + axes->size()];
    low[axis] = Size::max(before, 0);
    high[axis] = Size::max(after, 0);
    cropLow[axis] = low[axis] - before;
    cropHigh[axis] = high[axis] - after;
  }
  if (*mode == PadMode::Constant)
    return crop(emit, emit.build<PadOp>(x, value, *mode, low, high), cropLow,
                cropHigh);
  return emit.build<PadOp>(crop(emit, x, cropLow, cropHigh), value, *mode, low,
                           high);
}

static bool checkIndices(Node &node, Emitter &emit) {
  Type type = getElementType(node.input(1));
  if (type.isSignlessInteger(32) || type.isSignlessInteger(64))
    return true;
  emit.error() << "the indices " << node.quoteInput(1)
               << " must be int32 or int64, not " << getTypeName(type);
  return false;
}

static Value importGather(Node &node, Emitter &emit) {
  Value x = node.input(0), indices = node.input(1);
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(x));
  if (!axis || !checkIndices(node, emit))
    return {};
  std::optional<Shape> known =
      getRank(indices) == 0 ? evaluateSizes(indices) : std::nullopt;
  if (!known || !known->front().isConstant())
    return emit.build<GatherOp>(x, indices, *axis);

  // One constant index is a slice, which needs no check in the kernel.
  Size index = known->front(), extent = getShape(x)[*axis];
  Size position = index + extent * isLess(index, 0);
  if (position.isAtMost(-1) || extent.isAtMost(position))
    return emit.refuse("index " + index.str() +
                       " is out of range for an axis of size " + extent.str());
  return emit.squeeze(emit.slice(x, *axis, position, 1), *axis);
}

static Value importGatherElements(Node &node, Emitter &emit) {
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(node.input(0)));
  if (!axis || !checkIndices(node, emit))
    return {};
  return emit.build<GatherElementsOp>(node.input(0), node.input(1), *axis);
}

static Value importGatherND(Node &node, Emitter &emit) {
  if (!checkIndices(node, emit))
    return {};
  return emit.build<GatherNDOp>(node.input(0), node.input(1),
                                node.getInt("batch_dims").value_or(0));
}

static Value importTrilu(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Shape shape = getShape(x);
  size_t rank = shape.size();
  if (rank < 2)
    return emit.refuse("it takes matrices, not a tensor of shape " +
                       toString(shape));
  Value row = emit.iota(shape[rank - 2], rank - 2, rank);
  Value column = emit.iota(shape[rank - 1], rank - 1, rank);
  Operand diagonal =
      node.input(1) ? Operand(emit.reshape(node.input(1), {})) : 0;
  Value keeps =
      emit.compare(node.getFlag("upper", true) ? Comparison::GreaterEqual
                                               : Comparison::LessEqual,
                   emit.sub(column, row), diagonal);
  return emit.select(keeps, x, 0);
}

ArrayRef<OpImporter> getMovementOps() {
  static constexpr OpImporter ops[] = {
      {"Concat", 1, OpImporter::variadic, Takes::Anything, importConcat},
      {"Gather", 2, 2, Takes::Anything, importGather},
      {"GatherElements", 2, 2, Takes::Anything, importGatherElements},
      {"GatherND", 2, 2, Takes::Anything, importGatherND},
      {"Pad", 1, 4, Takes::Anything, importPad},
      {"Slice", 1, 5, Takes::Anything, importSlice},
      {"Split", 1, 2, Takes::Anything, importSplit},
      {"Trilu", 1, 2, Takes::Anything, importTrilu},
  };
  return ops;
}

} // namespace rabbet::onnx
