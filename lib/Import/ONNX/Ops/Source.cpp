// Constants, sizes and ranges.

#include "../OpTable.h"
#include "../Symbols.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "rabbet/Support/Weights.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

template <typename Element>
static ElementsAttr getListAttr(ArrayRef<Element> elements, Type type) {
  return getWeightAttr(
      RankedTensorType::get({std::ssize(elements)}, type),
      HeapAsmResourceBlob::allocateAndCopyInferAlign(elements));
}

static Value importConstant(Node &node, Emitter &emit) {
  Type f32 = emit.getBuilder().getF32Type();
  Type i64 = emit.getBuilder().getI64Type();
  if (ElementsAttr value = node.takeTensor("value"))
    return emit.constant(value);
  if (std::optional<float> value = node.getFloat("value_float"))
    return emit.scalar(f32, *value);
  if (std::optional<int64_t> value = node.getInt("value_int"))
    return emit.constant(
        DenseElementsAttr::get(RankedTensorType::get({}, i64), *value));
  if (std::optional<SmallVector<float>> values = node.getFloats("value_floats"))
    return emit.constant(getListAttr<float>(*values, f32));
  if (std::optional<Integers> values = node.getInts("value_ints"))
    return emit.constant(getListAttr<int64_t>(*values, i64));
  return emit.refuse("it needs a dense tensor or numbers as its value");
}

static Value importConstantOfShape(Node &node, Emitter &emit) {
  std::optional<Shape> shape = node.getSizesInput(0);
  if (!shape)
    return {};
  // Multiplied out, n differences would have 2^n terms.
  if (node.hasReadData())
    for (Size &size : *shape)
      size = node.abbreviate(size);
  ElementsAttr value = node.takeTensor("value");
  if (!value)
    return emit.broadcast(emit.scalar(emit.getBuilder().getF32Type(), 0),
                          *shape);
  if (value.getNumElements() != 1)
    return emit.refuse("'value' must have one element, not " +
                       Twine(value.getNumElements()));
  auto scalarType = RankedTensorType::get({}, value.getElementType());
  return emit.broadcast(
      emit.constant(cast<DenseElementsAttr>(value).reshape(scalarType)),
      *shape);
}

static Value importShape(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  int64_t rank = std::ssize(shape);
  auto getBound = [&](StringRef name, int64_t fallback) {
    int64_t bound = node.getInt(name).value_or(fallback);
    return std::clamp<int64_t>(bound < 0 ? bound + rank : bound, 0, rank);
  };
  int64_t start = getBound("start", 0);
  int64_t count = std::max<int64_t>(getBound("end", rank) - start, 0);
  return emit.sizes(ArrayRef(shape).slice(start, count), Size(count));
}

static Value importSize(Node &node, Emitter &emit) {
  return emit.sizes(product(getShape(node.input(0))), {});
}

/// The length of a range of constant floats; nothing if they are not that.
static std::optional<Size> countFloatRange(Node &node) {
  SmallVector<double> bounds;
  for (Value input : node.getInputs())
    llvm::append_range(bounds,
                       evaluateFloats(input).value_or(SmallVector<double>()));
  if (bounds.size() != 3)
    return std::nullopt;
  double count = std::ceil((bounds[1] - bounds[0]) / bounds[2]);
  if (!std::isfinite(count))
    return std::nullopt;
  return static_cast<int64_t>(std::clamp(count, 0.0, 0x1p62));
}

/// The length of a range of floats that only a run can tell.
static std::optional<Size> measureFloatRange(Node &node, Emitter &emit) {
  auto read = [&](size_t index) {
    return emit.cast(emit.reshape(node.input(index), {}),
                     emit.getBuilder().getF64Type());
  };
  Value start = read(0);
  Value distance = emit.sub(read(1), start);
  Value count = emit.unary<CeilOp>(emit.div(distance, read(2)));
  // No integer stands for the infinity or NaN that a step of zero gives.
  Value isFinite = emit.compare(Comparison::Less, count, 0x1p62);
  count = emit.cast(emit.select(isFinite, emit.max(count, 0), 0x1p62),
                    emit.getBuilder().getI64Type());
  if (!count)
    return std::nullopt;
  Size size = node.getSymbols().readCount(node.getLoc(), count);
  if (!node.require({SizeCondition::Relation::AtMost, size,
                     (int64_t{1} << 62) - 1, "the range has no end"}))
    return std::nullopt;
  return size;
}

static std::optional<Size> countRange(Node &node, Emitter &emit) {
  if (std::optional<Size> count = countFloatRange(node))
    return count;
  if (isa<FloatType>(getElementType(node.input(0))) &&
      !llvm::all_of(node.getInputs(), [&](Value input) {
        return node.getSymbols().evaluate(node.getLoc(), input).has_value();
      }))
    return measureFloatRange(node, emit);
  std::optional<Shape> start = node.getSizesInput(0);
  std::optional<Shape> limit = node.getSizesInput(1);
  std::optional<Shape> delta = node.getSizesInput(2);
  if (!start || !limit || !delta)
    return std::nullopt;
  Size distance = limit->front() - start->front(), step = delta->front();
  Size up = Size::max(step, 0), down = Size::max(step * -1, 0);
  if (!node.require({SizeCondition::Relation::AtMost, 1, up + down,
                     "the step must not be zero"}))
    return std::nullopt;
  if (down == 0 || up == 0)
    return Size::max(down == 0 ? distance : distance * -1, 0)
        .ceilDiv(up + down);
  return node.abbreviate(Size::max(distance, 0).ceilDiv(up) * isLess(0, step) +
                         Size::max(distance * -1, 0).ceilDiv(down) *
                             isLess(step, 0));
}

static Value importRange(Node &node, Emitter &emit) {
  node.ignore({"stash_type"});
  for (auto [index, input] : llvm::enumerate(node.getInputs()))
    if (product(getShape(input)) != 1)
      return emit.refuse("it takes scalars, but " + node.quoteInput(index) +
                         " has the shape " + toString(getShape(input)));
  std::optional<Size> count = countRange(node, emit);
  if (!count)
    return {};
  Value start = emit.widen(emit.reshape(node.input(0), {}));
  Value delta = emit.widen(emit.reshape(node.input(2), {}));
  Value result = emit.castLike(emit.iota(*count, 0, 1), start);
  if (evaluateSizes(delta) != Shape{1})
    result = emit.mul(result, delta);
  if (evaluateSizes(start) != Shape{0})
    result = emit.add(result, start);
  return emit.castLike(result, node.input(0));
}

ArrayRef<OpImporter> getSourceOps() {
  static constexpr OpImporter ops[] = {
      {"Constant", 0, 0, Takes::Anything, importConstant},
      {"ConstantOfShape", 1, 1, Takes::Integers, importConstantOfShape},
      {"Range", 3, 3, Takes::Numbers, importRange},
      {"Shape", 1, 1, Takes::Anything, importShape},
      {"Size", 1, 1, Takes::Anything, importSize},
  };
  return ops;
}

} // namespace rabbet::onnx
