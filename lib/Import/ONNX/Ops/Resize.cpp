// Resizing, an axis at a time: gathers at positions that are computed as the
// specification writes them, in float32. For fixed sizes they are constants.

#include "../OpTable.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

#include <cmath>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

namespace {
struct ResizedAxis {
  int64_t axis;
  Size from, to;
  /// Without it, the scale is `to / from`.
  std::optional<float> scale = std::nullopt;

  bool shrinks() const { return scale ? *scale < 1 : !from.isAtMost(to); }
};

using ResizedAxes = SmallVector<ResizedAxis, 0>;

/// The node's attributes. Those of old opsets are the defaults here.
struct Method {
  bool isLinear = false;
  StringRef coordinates = "asymmetric";
  /// Empty in old opsets, which round up when shrinking, and else down.
  StringRef rounding = {};
};
} // namespace

/// `floor(size * scale)`. A symbolic size is multiplied by the simplest
/// fraction that rounds to `scale`, so that 0.7 of 10 is 7 there too.
static Size scaleSize(const Size &size, float scale) {
  if (size.isConstant())
    return static_cast<int64_t>(
        std::min(static_cast<float>(size.getOffset()) * scale, 0x1p62F));
  constexpr int64_t finest = int64_t{1} << 24;
  int64_t denominator = 1;
  auto getNumerator = [&] {
    return std::round(static_cast<double>(scale) * double(denominator));
  };
  while (denominator < finest &&
         static_cast<float>(getNumerator() / double(denominator)) != scale)
    ++denominator;
  return (size * static_cast<int64_t>(getNumerator())).floorDiv(denominator);
}

static bool checkCount(Emitter &emit, StringRef what, size_t count,
                       const ResizedAxes &axes) {
  if (count != axes.size())
    emit.error() << "it has " << count << " " << what << " for " << axes.size()
                 << " axes";
  return count == axes.size();
}

static bool applyScales(Emitter &emit, ArrayRef<float> scales,
                        ResizedAxes &axes) {
  if (!checkCount(emit, "scales", scales.size(), axes))
    return false;
  for (auto [axis, scale] : llvm::zip(axes, scales)) {
    if (!(scale > 0 && scale <= 0x1p31F)) {
      emit.error() << "a scale must be positive and finite, not " << scale;
      return false;
    }
    axis.to = scaleSize(axis.from, scale);
    axis.scale = scale;
  }
  return true;
}

static bool readScales(Node &node, Emitter &emit, size_t index,
                       ResizedAxes &axes) {
  if (auto scales = evaluateFloats(node.input(index)))
    return applyScales(emit, SmallVector<float>(scales->begin(), scales->end()),
                       axes);
  // This reports which of the model's inputs the scales depend on.
  if (node.getSizesInput(index))
    emit.error() << "its scales " << node.quoteInput(index)
                 << " must be constant floats; pin sizes with --input-shapes";
  return false;
}

/// Gives all axes the smallest or the largest of their scales.
static bool keepAspectRatio(Emitter &emit, bool smallest, ResizedAxes &axes) {
  SmallVector<float> scales;
  for (const ResizedAxis &axis : axes) {
    if (!axis.to.isConstant() || !axis.from.isConstant() || axis.from == 0) {
      emit.error() << "keeping the aspect ratio needs sizes that are constant "
                      "and not zero; pin them with --input-shapes";
      return false;
    }
    scales.push_back(static_cast<float>(axis.to.getOffset()) /
                     static_cast<float>(axis.from.getOffset()));
  }
  for (ResizedAxis &axis : axes) {
    float scale =
        *(smallest ? llvm::min_element(scales) : llvm::max_element(scales));
    axis.scale = scale;
    axis.to = std::llround(scale * static_cast<float>(axis.from.getOffset()));
  }
  return true;
}

static bool readSizes(Node &node, Emitter &emit, StringRef policy,
                      ResizedAxes &axes) {
  std::optional<Shape> sizes = node.getSizesInput(3);
  if (!sizes || !checkCount(emit, "sizes", sizes->size(), axes))
    return false;
  for (auto [axis, size] : llvm::zip(axes, *sizes))
    axis.to = size;
  return policy == "stretch" ||
         keepAspectRatio(emit, policy == "not_larger", axes);
}

/// For each element along the axis of the result, its position in the input.
static Value getCoordinates(Emitter &emit, const ResizedAxis &axis,
                            StringRef mode) {
  Type f32 = emit.getBuilder().getF32Type();
  Value from = emit.cast(emit.sizes(axis.from, {}), f32);
  Value to = emit.cast(emit.sizes(axis.to, {}), f32);
  Value scale = axis.scale ? emit.scalar(f32, *axis.scale) : emit.div(to, from);
  Value x = emit.cast(emit.iota(axis.to, 0, 1), f32);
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

static Value roundCoordinates(Emitter &emit, Value x, StringRef rounding) {
  if (rounding == "round_prefer_floor")
    return emit.unary<CeilOp>(emit.sub(x, 0.5));
  if (rounding == "round_prefer_ceil")
    return emit.unary<FloorOp>(emit.add(x, 0.5));
  return rounding == "ceil" ? emit.unary<CeilOp>(x) : emit.unary<FloorOp>(x);
}

static Value resizeAxis(Emitter &emit, Value input, const ResizedAxis &axis,
                        const Method &method) {
  Value last = emit.sizes(axis.from - 1, {});
  auto gatherAt = [&](Value positions) {
    Value indices = emit.min(emit.castLike(positions, last), last);
    return emit.build<GatherOp>(input, indices, axis.axis);
  };
  Value x = getCoordinates(emit, axis, method.coordinates);
  x = emit.min(emit.max(x, 0), emit.castLike(last, x));
  if (!method.isLinear) {
    StringRef byDirection = axis.shrinks() ? "ceil" : "floor";
    return gatherAt(roundCoordinates(
        emit, x, method.rounding.empty() ? byDirection : method.rounding));
  }
  Value below = emit.unary<FloorOp>(x);
  Shape shape(getRank(input), 1);
  shape[axis.axis] = axis.to;
  Value share = emit.castLike(emit.reshape(emit.sub(x, below), shape), input);
  Value lower = emit.mul(gatherAt(below), emit.sub(1, share));
  return emit.add(lower, emit.mul(gatherAt(emit.add(below, 1)), share));
}

static Value resize(Node &node, Emitter &emit, const ResizedAxes &axes,
                    const Method &method) {
  Value x = node.input(0);
  if (method.isLinear && !isa<FloatType>(getElementType(x)))
    return emit.refuse("linear resizing takes floats, but " +
                       node.quoteInput(0) + " is " +
                       getTypeName(getElementType(x)));
  if (method.isLinear)
    x = emit.widen(x);
  for (const ResizedAxis &axis : axes) {
    if (axis.to.isAtMost(-1) || (axis.from == 0 && axis.to != 0))
      return emit.refuse("cannot resize " + axis.from.str() + " elements to " +
                         axis.to.str());
    if (x && (axis.to != axis.from || axis.scale.value_or(1) != 1))
      x = resizeAxis(emit, x, axis, method);
  }
  return emit.castLike(x, node.input(0));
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
  Method method;
  method.isLinear = node.getChoice("mode", {"nearest", "linear"}) == "linear";
  std::optional<ResizedAxes> axes = readAxes(node);
  if (!axes)
    return {};
  bool isScaled =
      node.input(1)
          ? readScales(node, emit, 1, *axes)
          : applyScales(emit,
                        node.getFloats("scales").value_or(SmallVector<float>()),
                        *axes);
  return isScaled ? resize(node, emit, *axes, method) : nullptr;
}

static Value importResize(Node &node, Emitter &emit) {
  if (node.getOpset() < 11)
    return importUpsample(node, emit);
  Method method{
      node.getChoice("mode", {"nearest", "linear"}) == "linear",
      node.getChoice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric",
                      "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn"}),
      node.getChoice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil",
                                      "floor", "ceil"})};
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  bool antialias = node.getFlag("antialias");
  // Of two neighbours, leaving out one outside is the same as clamping it.
  node.ignore({"cubic_coeff_a", "exclude_outside", "extrapolation_value"});

  auto isGiven = [&](size_t index) {
    return node.input(index) && product(getShape(node.input(index))) != 0;
  };
  if (isGiven(2) == isGiven(3))
    return emit.refuse("it needs either scales or sizes, and not both");
  std::optional<ResizedAxes> axes = readAxes(node);
  if (!axes || !(isGiven(2) ? readScales(node, emit, 2, *axes)
                            : readSizes(node, emit, policy, *axes)))
    return {};
  if (antialias && method.isLinear &&
      llvm::any_of(*axes, std::mem_fn(&ResizedAxis::shrinks)))
    return emit.refuse("shrinking with 'antialias' is not supported");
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
