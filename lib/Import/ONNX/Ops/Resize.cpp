// Resizing, an axis at a time: gathers at positions that are computed as the
// specification writes them, in float32. For fixed sizes they are constants.

#include "../OpTable.h"
#include "../Symbols.h"
#include "Taps.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

namespace {
struct ResizedAxis {
  int64_t axis;
  Size from, to;
  /// Scalars. Without a scale, it is `to / from`; without a start and an end,
  /// which are shares of the axis, nothing is cropped.
  Value scale = {}, start = {}, end = {};

  bool isKept() const;
};

using ResizedAxes = SmallVector<ResizedAxis, 0>;

/// The node's attributes. Those of old opsets are the defaults here.
struct Method {
  StringRef mode;
  StringRef coordinates = "asymmetric";
  /// Empty in old opsets, which round up when shrinking, and else down.
  StringRef rounding = {};
  bool antialias = false, excludeOutside = false;
  float cubicSlope = 0, extrapolation = 0;
};
} // namespace

static std::optional<double> getKnown(Value scalar) {
  auto known = scalar ? evaluateFloats(scalar) : std::nullopt;
  return known ? std::optional(known->front()) : std::nullopt;
}

bool ResizedAxis::isKept() const {
  return to == from && (!scale || getKnown(scale) == 1) &&
         (!start || (getKnown(start) == 0 && getKnown(end) == 1));
}

static Value toFloat(Emitter &emit, const Size &size) {
  return sizeAs(emit, size, emit.getBuilder().getF32Type());
}

/// A float32 scalar. Exporters join the constant scales of the batch and the
/// channels with others that they compute, and the former should stay known.
static Value getElement(Emitter &emit, Value list, int64_t index) {
  if (auto joined = list.getDefiningOp<ConcatOp>();
      joined && getRank(list) == 1)
    for (Value part : joined.getInputs()) {
      int64_t length = getShape(part)[0].getOffset();
      if (index < length)
        return getElement(emit, part, index);
      index -= length;
    }
  Value element = emit.slice(layAlong(emit, list, 0, 1), 0, index, 1);
  return emit.cast(emit.reshape(element, {}), emit.getBuilder().getF32Type());
}

/// `floor(size * scale)`, rounded as in float32.
static Size scaleSize(Node &node, Emitter &emit, const Size &size,
                      Value scale) {
  Value scaled = emit.mul(toFloat(emit, size), scale);
  if (!scaled)
    return 0;
  std::optional<Shape> known =
      node.getSymbols().evaluate(node.getLoc(), emit.unary<FloorOp>(scaled));
  return known ? known->front() : readCount(node, emit, scaled);
}

static bool checkCount(Emitter &emit, StringRef what, const Size &count,
                       const ResizedAxes &axes, int64_t perAxis = 1) {
  if (count == std::ssize(axes) * perAxis)
    return true;
  emit.error() << "it has " << count.str() << " " << what << " for "
               << axes.size() << " axes";
  return false;
}

static bool applyScales(Node &node, Emitter &emit, ArrayRef<Value> scales,
                        ResizedAxes &axes) {
  for (auto [axis, scale] : llvm::zip(axes, scales)) {
    axis.scale = scale;
    std::optional<double> known = getKnown(scale);
    if (known && !(*known > 0 && *known <= 0x1p31)) {
      emit.error() << "a scale must be positive and finite, not " << *known;
      return false;
    }
    if (known != 1)
      axis.to = scaleSize(node, emit, axis.from, scale);
  }
  return true;
}

static bool readScales(Node &node, Emitter &emit, size_t index,
                       ResizedAxes &axes) {
  Value list = node.input(index);
  if (!checkCount(emit, "scales", product(getShape(list)), axes))
    return false;
  SmallVector<Value> scales;
  for (int64_t at = 0; at < std::ssize(axes); ++at)
    scales.push_back(getElement(emit, list, at));
  return applyScales(node, emit, scales, axes);
}

/// Gives all axes the smallest or the largest of their scales.
static void keepAspectRatio(Node &node, Emitter &emit, bool smallest,
                            ResizedAxes &axes) {
  Value scale;
  for (const ResizedAxis &axis : axes) {
    Value to = toFloat(emit, axis.to);
    Value own = emit.div(to, toFloat(emit, axis.from));
    if (!scale)
      scale = own;
    else if (getKnown(scale) && getKnown(own))
      scale = (getKnown(own) < getKnown(scale)) == smallest ? own : scale;
    else
      scale = smallest ? emit.min(scale, own) : emit.max(scale, own);
  }
  for (ResizedAxis &axis : axes) {
    axis.scale = scale;
    axis.to = readCount(
        node, emit, emit.add(emit.mul(scale, toFloat(emit, axis.from)), 0.5));
  }
}

static bool readSizes(Node &node, Emitter &emit, StringRef policy,
                      ResizedAxes &axes) {
  std::optional<Shape> sizes = node.getSizesInput(3);
  if (!sizes || !checkCount(emit, "sizes", std::ssize(*sizes), axes))
    return false;
  for (auto [axis, size] : llvm::zip(axes, *sizes))
    axis.to = size;
  if (policy != "stretch")
    keepAspectRatio(node, emit, policy == "not_larger", axes);
  return true;
}

static bool readRegion(Node &node, Emitter &emit, ResizedAxes &axes) {
  Value bounds = node.input(1);
  if (!checkCount(emit, "bounds in its region",
                  bounds ? product(getShape(bounds)) : 0, axes, 2))
    return false;
  for (int64_t at = 0; at < std::ssize(axes); ++at) {
    axes[at].start = getElement(emit, bounds, at);
    axes[at].end = getElement(emit, bounds, std::ssize(axes) + at);
  }
  return true;
}

/// For each element along the axis of the result, its position in the input.
static Value getCoordinates(Emitter &emit, const ResizedAxis &axis,
                            StringRef mode) {
  Value from = toFloat(emit, axis.from), to = toFloat(emit, axis.to);
  Value scale = axis.scale;
  Value x = emit.castLike(emit.iota(axis.to, 0, 1), from);
  if (mode == "tf_crop_and_resize") {
    Value last = emit.sub(from, 1),
          isSeveral = emit.compare(Comparison::Greater, to, 1);
    x = emit.mul(emit.select(isSeveral, x, 0.5),
                 emit.sub(axis.end, axis.start));
    x = emit.div(emit.mul(x, last), emit.max(emit.sub(to, 1), 1));
    return emit.add(emit.mul(axis.start, last), x);
  }
  if (mode == "asymmetric")
    return emit.div(x, scale);
  if (mode == "align_corners")
    return emit.div(emit.mul(x, emit.sub(from, 1)),
                    emit.max(emit.sub(to, 1), 1));

  Value centre = emit.div(emit.add(x, 0.5), scale);
  if (mode == "tf_half_pixel_for_nn")
    return centre;
  if (mode == "half_pixel_symmetric") {
    Value covered = emit.div(to, emit.mul(scale, from));
    centre =
        emit.add(emit.mul(emit.div(from, 2), emit.sub(1, covered)), centre);
  }
  x = emit.sub(centre, 0.5);
  if (mode == "pytorch_half_pixel")
    return emit.select(emit.compare(Comparison::Greater, to, 1), x, 0);
  return x;
}

static Value roundCoordinates(Emitter &emit, Value x, const ResizedAxis &axis,
                              StringRef rounding) {
  Value up = emit.unary<CeilOp>(x), down = emit.unary<FloorOp>(x);
  // A scale such as 1.3 is itself rounded, which must not decide a tie.
  constexpr double slack = 1e-6;
  if (rounding.starts_with("round_prefer"))
    return emit.select(
        emit.compare(Comparison::Greater, emit.sub(emit.sub(x, down), 0.5),
                     rounding == "round_prefer_floor" ? slack : -slack),
        up, down);
  if (rounding.empty())
    return emit.select(emit.compare(Comparison::Less, axis.scale, 1), up, down);
  return rounding == "ceil" ? up : down;
}

/// At whole `positions`, or at the nearest edge.
static Value gatherAt(Emitter &emit, Value input, const ResizedAxis &axis,
                      Value positions) {
  Value last = emit.sizes(axis.from - 1, {});
  Value indices =
      emit.castLike(clampPositions(emit, positions, axis.from), last);
  return gather(emit, input, emit.min(indices, last), axis.axis);
}

/// How many elements a filter of `support` reaches to each side, once it is
/// stretched against aliasing.
static Size getReach(Node &node, Emitter &emit, const ResizedAxis &axis,
                     int64_t support) {
  Value reach = emit.div(static_cast<double>(support), axis.scale);
  return Size::max(readCount(node, emit, emit.unary<CeilOp>(reach)), support);
}

/// A weighted sum of the elements around each position.
static Value filter(Node &node, Emitter &emit, Value input,
                    const ResizedAxis &axis, Value x, const Method &method) {
  bool isCubic = method.mode == "cubic";
  int64_t support = isCubic ? 2 : 1;
  Size reach = method.antialias && axis.to != 0
                   ? getReach(node, emit, axis, support)
                   : support;
  Value steps = emit.sub(emit.iota(reach * 2, 0, 2), emit.sizes(reach - 1, {}));
  Value positions = emit.add(emit.unary<FloorOp>(x), emit.castLike(steps, x));
  Value distance = emit.sub(positions, x);
  if (method.antialias)
    distance = emit.mul(distance, emit.min(axis.scale, 1));
  Value weights = isCubic
                      ? weighCubic(emit, distance, method.cubicSlope)
                      : emit.max(emit.sub(1, emit.unary<AbsOp>(distance)), 0);
  if (method.excludeOutside)
    weights =
        emit.select(emit.compare(Comparison::Equal, positions,
                                 clampPositions(emit, positions, axis.from)),
                    weights, 0);
  if (method.antialias || method.excludeOutside)
    weights = emit.div(weights, emit.reduce(weights, Reduction::Sum, 0));

  Shape shape(getRank(input) + 1, 1);
  shape[axis.axis] = reach * 2;
  shape[axis.axis + 1] = axis.to;
  Value terms = emit.mul(gatherAt(emit, input, axis, positions),
                         emit.castLike(emit.reshape(weights, shape), input));
  return emit.squeeze(emit.reduce(terms, Reduction::Sum, axis.axis), axis.axis);
}

static Value resizeAxis(Node &node, Emitter &emit, Value input,
                        const ResizedAxis &axis, Value x,
                        const Method &method) {
  if (method.mode == "nearest")
    return gatherAt(emit, input, axis,
                    roundCoordinates(emit, x, axis, method.rounding));
  if (method.mode == "cubic" || method.antialias)
    return filter(node, emit, input, axis, x, method);

  // Of two neighbours, leaving out one outside is the same as clamping it.
  x = clampPositions(emit, x, axis.from);
  Value below = emit.unary<FloorOp>(x);
  Value share = emit.castLike(
      layAlong(emit, emit.sub(x, below), axis.axis, getRank(input)), input);
  Value lower =
      emit.mul(gatherAt(emit, input, axis, below), emit.sub(1, share));
  Value upper = gatherAt(emit, input, axis, emit.add(below, 1));
  return emit.add(lower, emit.mul(upper, share));
}

static Value resize(Node &node, Emitter &emit, const ResizedAxes &axes,
                    const Method &method) {
  Value result = node.input(0), isInside;
  Type type = getElementType(result);
  bool mixes = method.mode != "nearest";
  if (mixes && type.isInteger(1))
    return emit.refuse("it cannot interpolate booleans");
  if (mixes)
    result = emit.cast(result, type.isF32() || type.getIntOrFloatBitWidth() < 32
                                   ? emit.getBuilder().getF32Type()
                                   : emit.getBuilder().getF64Type());
  for (ResizedAxis axis : axes) {
    if (axis.to.isAtMost(-1) || (axis.from == 0 && axis.to != 0))
      return emit.refuse("cannot resize " + axis.from.str() + " elements to " +
                         axis.to.str());
    if (!result || axis.isKept())
      continue;
    if (!axis.scale) {
      Value to = toFloat(emit, axis.to);
      axis.scale = emit.div(to, toFloat(emit, axis.from));
    }
    Value x = getCoordinates(emit, axis, method.coordinates);
    if (!x)
      return {};
    if (axis.start) {
      Value own = layAlong(emit,
                           emit.compare(Comparison::Equal, x,
                                        clampPositions(emit, x, axis.from)),
                           axis.axis, getRank(result));
      isInside = isInside ? emit.binary<AndOp>(isInside, own) : own;
    }
    result = resizeAxis(node, emit, result, axis, x, method);
  }
  if (isInside)
    result = emit.select(isInside, result, method.extrapolation);
  return mixes ? roundLike(emit, result, node.input(0)) : result;
}

/// The axes that the node's scales or sizes are for.
static std::optional<ResizedAxes> readAxes(Node &node) {
  Shape shape = getShape(node.input(0));
  std::optional<Integers> listed = node.resolveAxes(
      node.getInts("axes").value_or(
          llvm::to_vector_of<int64_t>(llvm::seq(shape.size()))),
      shape.size());
  if (!listed)
    return std::nullopt;
  ResizedAxes axes;
  for (int64_t axis : *listed)
    axes.push_back({axis, shape[axis], shape[axis]});
  return axes;
}

/// Also Resize in opset 10, which is the same op under a new name.
static Value importUpsample(Node &node, Emitter &emit) {
  Method method{node.getChoice("mode", {"nearest", "linear"})};
  std::optional<ResizedAxes> axes = readAxes(node);
  if (!axes)
    return {};
  SmallVector<Value> scales;
  for (float scale : node.getFloats("scales").value_or(SmallVector<float>()))
    scales.push_back(emit.scalar(emit.getBuilder().getF32Type(), scale));
  bool isScaled = node.input(1)
                      ? readScales(node, emit, 1, *axes)
                      : checkCount(emit, "scales", std::ssize(scales), *axes) &&
                            applyScales(node, emit, scales, *axes);
  return isScaled ? resize(node, emit, *axes, method) : nullptr;
}

static Value importResize(Node &node, Emitter &emit) {
  if (node.getOpset() < 11)
    return importUpsample(node, emit);
  Method method{
      node.getChoice("mode", {"nearest", "linear", "cubic"}),
      node.getChoice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric",
                      "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      node.getChoice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil",
                                      "floor", "ceil"}),
      node.getFlag("antialias"),
      node.getFlag("exclude_outside"),
      node.getFloat("cubic_coeff_a").value_or(-0.75F),
      node.getFloat("extrapolation_value").value_or(0)};
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});

  auto isGiven = [&](size_t index) {
    return node.input(index) && product(getShape(node.input(index))) != 0;
  };
  if (isGiven(2) == isGiven(3))
    return emit.refuse("it needs either scales or sizes, and not both");
  std::optional<ResizedAxes> axes = readAxes(node);
  if (!axes || !(isGiven(2) ? readScales(node, emit, 2, *axes)
                            : readSizes(node, emit, policy, *axes)))
    return {};
  if (method.coordinates == "tf_crop_and_resize" &&
      !readRegion(node, emit, *axes))
    return {};
  return resize(node, emit, *axes, method);
}

ArrayRef<OpImporter> getResizeOps() {
  static constexpr OpImporter ops[] = {
      {"Resize", 1, 4, Takes::Anything, importResize},
      {"Upsample", 1, 2, Takes::Anything, importUpsample},
  };
  return ops;
}

} // namespace rabbet::onnx
