// Ops that write elements where indices say.

#include "Selection.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Gives `x` with `updates` combined into it.
using Combiner = function_ref<Value(Value x, Value updates, Reduction)>;

/// The mean of each element and its updates. That of integers is rounded down.
static Value average(Emitter &emit, Value x, Value updates, Combiner combine) {
  Type type = getElementType(x);
  auto sum = [&](auto part) {
    Value own = part(x);
    return combine(own, part(updates), Reduction::Sum);
  };
  if (type.isInteger() && type.getIntOrFloatBitWidth() < 64)
    type = emit.getBuilder().getI64Type();
  Value count = sum([&](Value tensor) {
    return emit.widen(emit.broadcast(emit.scalar(type, 1), getShape(tensor)));
  });
  if (!type.isInteger())
    return emit.div(sum([&](Value tensor) { return emit.widen(tensor); }),
                    count);

  // The high and the low halves have their own sums, so that none overflows.
  constexpr double base = 0x1p32;
  Value high = sum(
      [&](Value tensor) { return emit.div(emit.cast(tensor, type), base); });
  Value rest = sum([&](Value tensor) {
    return emit.binary<RemOp>(emit.cast(tensor, type), base);
  });
  rest = emit.add(rest, emit.mul(emit.binary<RemOp>(high, count), base));
  Value mean = emit.mul(emit.div(high, count), base);
  mean = emit.add(mean, emit.div(rest, count));
  Value isRoundedUp =
      emit.compare(Comparison::Less, emit.binary<RemOp>(rest, count), 0);
  return emit.sub(mean, emit.cast(isRoundedUp, type));
}

/// `axis` is nothing for an op that has none.
template <typename Op, typename... Axis>
static Value scatter(Node &node, Emitter &emit, Axis... axis) {
  Value x = node.input(0), indices = node.input(1), updates = node.input(2);
  StringRef name =
      node.getChoice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (!checkIndices(node, emit))
    return {};
  if (getElementType(x) != getElementType(updates))
    return emit.refuse("the data is " + getTypeName(getElementType(x)) +
                       ", but the updates are " +
                       getTypeName(getElementType(updates)));
  if (name == "none")
    return emit.build<Op>(x, indices, updates, axis..., nullptr);

  auto combine = [&](Value data, Value values, Reduction reduction) {
    return emit.build<Op>(data, indices, values, axis...,
                          ReductionAttr::get(x.getContext(), reduction));
  };
  bool isBoolean = getElementType(x).isInteger(1);
  if (name == "mean")
    return isBoolean ? emit.refuse("booleans have no mean")
                     : emit.castLike(average(emit, x, updates, combine), x);
  Reduction reduction = name == "add" && !isBoolean ? Reduction::Sum
                        : name == "mul"             ? Reduction::Product
                        : name == "min"             ? Reduction::Min
                                                    : Reduction::Max;
  Type type = isBoolean ? emit.getBuilder().getI8Type() : getElementType(x);
  Value numbers = emit.cast(x, type);
  return emit.castLike(combine(numbers, emit.cast(updates, type), reduction),
                       x);
}

static Value importScatterElements(Node &node, Emitter &emit) {
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(node.input(0)));
  return axis ? scatter<ScatterElementsOp>(node, emit, *axis) : Value();
}

namespace {
/// How a window moved over the spatial axes that are being put back together.
struct Steps {
  Integers strides, dilations, pads;
};
} // namespace

static std::optional<Steps> readSteps(Node &node, Emitter &emit, size_t rank,
                                      bool mayDilate) {
  bool isValid = true;
  auto read = [&](StringRef name, size_t count, int64_t least) {
    Integers list = node.getInts(name).value_or(Integers(count, least));
    if (list.size() != count ||
        llvm::any_of(list, [&](int64_t value) { return value < least; })) {
      emit.error() << "'" << name << "' must be " << count
                   << " numbers of at least " << least;
      isValid = false;
    }
    return list;
  };
  Steps steps{read("strides", rank, 1),
              mayDilate ? read("dilations", rank, 1) : Integers(rank, 1),
              read("pads", 2 * rank, 0)};
  return isValid ? std::optional(steps) : std::nullopt;
}

/// The indices are offsets into the whole result.
static Value importMaxUnpool(Node &node, Emitter &emit) {
  Value x = node.input(0), indices = node.input(1);
  Shape given = getShape(x);
  Integers taps = node.getInts("kernel_shape").value_or(Integers());
  size_t rank = taps.size();
  if (given.size() != rank + 2)
    return emit.refuse("'kernel_shape' needs a size for each spatial axis of " +
                       toString(given));
  std::optional<Steps> steps = readSteps(node, emit, rank, false);
  if (!steps || !checkIndices(node, emit))
    return {};
  std::optional<Shape> shape = node.input(2) ? node.getSizesInput(2) : given;
  if (!shape)
    return {};
  if (shape->size() != given.size())
    return emit.refuse("the output shape " + toString(*shape) +
                       " must have the rank of " + toString(given));
  for (size_t axis = 0; axis < rank && !node.input(2); ++axis)
    (*shape)[axis + 2] = (given[axis + 2] - 1) * steps->strides[axis] +
                         taps[axis] - steps->pads[axis] -
                         steps->pads[axis + rank];
  if (node.hasReadData())
    for (Size &size : *shape)
      size = node.abbreviate(size);

  Value zeros =
      emit.broadcast(emit.scalar(getElementType(x), 0), product(*shape));
  return emit.reshape(emit.build<ScatterElementsOp>(
                          zeros, emit.reshape(indices, product(given)),
                          emit.reshape(x, product(given)), 0, nullptr),
                      *shape);
}

/// Adds each block to a padded image, and crops that.
static Value importCol2Im(Node &node, Emitter &emit) {
  Shape given = getShape(node.input(0));
  std::optional<Shape> image = node.getSizesInput(1);
  std::optional<Shape> block = node.getSizesInput(2);
  if (!image || !block)
    return {};
  size_t rank = image->size();
  if (given.size() != 3 || rank == 0 || block->size() != rank)
    return emit.refuse("it takes [batch, channels * block, positions] and two "
                       "shapes of one rank, not " +
                       toString(given) + ", " + toString(*image) + " and " +
                       toString(*block));
  std::optional<Steps> steps = readSteps(node, emit, rank, true);
  if (!steps)
    return {};
  auto shorten = [&](const Size &size) {
    return node.hasReadData() ? node.abbreviate(size) : size;
  };

  // The offsets have an axis for each of the block's, then each of the image's.
  Shape padded, positions;
  Value offsets = emit.sizes(Size(0), {});
  for (size_t axis = 0; axis < rank; ++axis) {
    Size &taps = (*block)[axis], &size = (*image)[axis];
    if (!node.require({SizeCondition::Relation::AtMost, 1, taps,
                       "a block's size must be at least {}, not {}"}))
      return {};
    taps = shorten(taps);
    size = shorten(size);
    padded.push_back(size + steps->pads[axis] + steps->pads[axis + rank]);
    Size span = (taps - 1) * steps->dilations[axis] + 1;
    if (!node.require({SizeCondition::Relation::AtMost, span, padded.back(),
                       "a block spans {} elements, but the image only {}"}))
      return {};
    positions.push_back(
        shorten((padded.back() - span).floorDiv(steps->strides[axis]) + 1));
    auto spread = [&](const Size &count, size_t along, const Size &step) {
      return emit.mul(emit.iota(count, along, 2 * rank), emit.sizes(step, {}));
    };
    offsets = emit.mul(offsets, emit.sizes(padded.back(), {}));
    offsets = emit.add(offsets, spread(taps, axis, steps->dilations[axis]));
    offsets = emit.add(
        offsets, spread(positions.back(), rank + axis, steps->strides[axis]));
  }
  if (!node.require({SizeCondition::Relation::Equal, given[2],
                     product(positions),
                     "it has {} blocks, but the image has room for {}"}))
    return {};

  Size count = product(*block) * product(positions);
  Shape shape{given[0], shorten(given[1].floorDiv(product(*block)))};
  Value x = emit.reshape(emit.widen(node.input(0)), {product(shape), count});
  if (!x)
    return {};
  Value sums = emit.build<ScatterElementsOp>(
      emit.broadcast(emit.scalar(getElementType(x), 0),
                     {product(shape), product(padded)}),
      emit.broadcast(emit.reshape(offsets, count), getShape(x)), x, 1,
      ReductionAttr::get(x.getContext(), Reduction::Sum));
  shape.append(padded);
  sums = emit.reshape(sums, shape);
  for (auto [axis, size] : llvm::enumerate(*image))
    sums = emit.slice(sums, axis + 2, steps->pads[axis], size);
  return emit.castLike(sums, node.input(0));
}

ArrayRef<OpImporter> getScatterOps() {
  static constexpr OpImporter ops[] = {
      {"Col2Im", 3, 3, Takes::Numbers, importCol2Im},
      {"MaxUnpool", 2, 3, Takes::Numbers, importMaxUnpool},
      {"Scatter", 3, 3, Takes::Anything, importScatterElements},
      {"ScatterElements", 3, 3, Takes::Anything, importScatterElements},
      {"ScatterND", 3, 3, Takes::Anything, scatter<ScatterNDOp>},
  };
  return ops;
}

} // namespace rabbet::onnx
