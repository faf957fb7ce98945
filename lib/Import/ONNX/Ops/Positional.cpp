// Ops whose elements follow from arithmetic on their positions.

#include "NodeInputs.h"
#include "Taps.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Value importCenterCropPad(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Shape shape = getShape(x);
  std::optional<Shape> wanted = node.getSizesInput(1);
  std::optional<Integers> axes = node.resolveAxes(
      node.getInts("axes").value_or(
          llvm::to_vector_of<int64_t>(llvm::seq(shape.size()))),
      shape.size());
  if (!wanted || !axes)
    return {};
  if (wanted->size() != axes->size() ||
      llvm::any_of(*wanted, [](const Size &size) { return size.isAtMost(-1); }))
    return emit.refuse("it needs " + Twine(axes->size()) + " sizes, not " +
                       toString(*wanted));
  for (auto [axis, size] : llvm::zip(*axes, *wanted)) {
    Size kept = Size::min(shape[axis], size);
    Size low = (size - kept).floorDiv(2);
    x = emit.slice(x, axis, (shape[axis] - kept).floorDiv(2), kept);
    x = padWithZeros(emit, x, axis, low, size - kept - low);
  }
  return x;
}

static Value importEyeLike(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  Type type =
      getTypeAttribute(node, emit, "dtype", getElementType(node.input(0)));
  if (!type)
    return {};
  if (shape.size() != 2)
    return emit.refuse("it takes a matrix, not a tensor of shape " +
                       toString(shape));
  Value row = emit.iota(shape[0], 0, 2), column = emit.iota(shape[1], 1, 2);
  Value diagonal = emit.sizes(Size(node.getInt("k").value_or(0)), {});
  return emit.cast(
      emit.compare(Comparison::Equal, emit.sub(column, row), diagonal), type);
}

/// A depth that is a float loses its fraction.
static std::optional<Size> readDepth(Node &node, Emitter &emit) {
  if (getElementType(node.input(1)).isInteger() || evaluateSizes(node.input(1)))
    return getSizeInput(node, emit, 1);
  return readCount(node, emit, emit.widen(getScalarInput(node, emit, 1)));
}

static Value importOneHot(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(-1), shape.size() + 1);
  std::optional<Size> depth = readDepth(node, emit);
  Value values = getInputOfShape(node, emit, 2, Size(2));
  if (!axis || !depth || !values)
    return {};
  shape.insert(shape.begin() + *axis, 1);
  Value indices = emit.cast(emit.reshape(node.input(0), shape),
                            emit.getBuilder().getI64Type());
  Value isNegative = emit.compare(Comparison::Less, indices, 0);
  // Before opset 11, a negative index picks nothing.
  if (node.getOpset() >= 11 &&
      !getElementType(node.input(0)).isUnsignedInteger())
    indices = emit.select(isNegative, emit.add(indices, emit.sizes(*depth, {})),
                          indices);
  Value isHot = emit.compare(Comparison::Equal, indices,
                             emit.iota(*depth, *axis, shape.size()));
  Value off = emit.reshape(emit.slice(values, 0, 0, 1), {});
  return emit.select(isHot, emit.reshape(emit.slice(values, 0, 1, 1), {}), off);
}

static Value importReverseSequence(Node &node, Emitter &emit) {
  Value x = node.input(0);
  int64_t batch = node.getInt("batch_axis").value_or(1);
  int64_t time = node.getInt("time_axis").value_or(0);
  if (std::min(batch, time) != 0 || std::max(batch, time) != 1)
    return emit.refuse("one of 'batch_axis' and 'time_axis' must be 0, and the "
                       "other 1");
  if (!checkRank(node, emit, 2))
    return {};
  Shape shape = getShape(x);
  Value lengths = layAlong(emit, getInputOfShape(node, emit, 1, shape[batch]),
                           batch, shape.size());
  Value steps = emit.iota(shape[time], time, shape.size());
  Value mirrored = emit.sub(emit.sub(lengths, 1), steps);
  Value sources =
      emit.select(emit.compare(Comparison::Less, mirrored, 0), steps, mirrored);
  return emit.build<GatherElementsOp>(x, emit.broadcast(sources, shape), time);
}

ArrayRef<OpImporter> getPositionalOps() {
  static constexpr OpImporter ops[] = {
      {"CenterCropPad", 2, 2, Takes::Anything, importCenterCropPad},
      {"EyeLike", 1, 1, Takes::Anything, importEyeLike},
      {"OneHot", 3, 3, Takes::Numbers, importOneHot},
      {"ReverseSequence", 2, 2, Takes::Anything, importReverseSequence},
  };
  return ops;
}

} // namespace rabbet::onnx
