// Convolution and pooling.

#include "Window.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Value importConv(Node &node, Emitter &emit) {
  Value result = convolve(node, emit, node.input(0), node.input(1));
  if (!node.input(2))
    return result;
  return emit.add(result, emit.perChannel(node.input(2), result, "bias"));
}

/// The end pads that round the result's sizes up, short of a window that would
/// start past the input.
static Shape getCeilModePads(const Window &window, ArrayRef<Size> sizes) {
  Shape pads;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    int64_t stride = window.strides[axis];
    Size span = window.getSpan(axis);
    Size pad = Size::min(window.high[axis] + stride - 1, span - 1);
    // Padding that no window reaches would only slow the kernel.
    Size room = size + window.low[axis] + pad - span;
    if (room.isConstant() && room.getOffset() >= 0)
      pad = Size::max(pad - room.getOffset() % stride, 0);
    pads.push_back(pad);
  }
  return pads;
}

/// `counted` widens the input that an average divides by.
static Value pool(Emitter &emit, Value x, Pooling pooling, const Window &window,
                  const Window *counted = nullptr) {
  MLIRContext *context = emit.getBuilder().getContext();
  return emit.build<PoolOp>(
      x, pooling, Layout::getDataLetters(window.taps.size()), window.taps,
      window.strides, window.dilations, window.low, window.high,
      counted ? SizesAttr::get(context, counted->low) : nullptr,
      counted ? SizesAttr::get(context, counted->high) : nullptr,
      /*layout_pinned=*/false);
}

static std::optional<Window> readPoolWindow(Node &node, Emitter &emit) {
  return readWindow(node, emit,
                    node.getInts("kernel_shape").value_or(Integers()));
}

static Window applyCeilMode(Node &node, Window window) {
  if (node.getFlag("ceil_mode"))
    window.high = getCeilModePads(
        window, ArrayRef<Size>(getShape(node.input(0))).drop_front(2));
  return window;
}

Value averageWindows(Node &node, Emitter &emit, Value x, bool countsOverhang) {
  std::optional<Window> given = readPoolWindow(node, emit);
  if (!given)
    return {};
  Window window = applyCeilMode(node, *given);
  for (auto [counted, used] : llvm::zip(given->high, window.high))
    counted = countsOverhang ? used : Size::min(counted, used);
  return pool(emit, x, Pooling::Average, window,
              node.getFlag("count_include_pad") ? &*given : nullptr);
}

static Value importAveragePool(Node &node, Emitter &emit) {
  return averageWindows(node, emit, node.input(0), /*countsOverhang=*/false);
}

/// Where in its channel, in row-major order, each window has its first maximum.
static Value findMaxima(Emitter &emit, Value x, Value maxima,
                        const Window &window) {
  Shape shape = getShape(x), pooled = getShape(maxima);
  size_t rank = window.taps.size();
  // Both are [taps..., windows...].
  Value positions = emit.sizes(Size(0), {});
  Value isInside = emit.scalar(emit.getBuilder().getI1Type(), 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    Value taps = emit.mul(emit.iota(window.taps[axis], axis, 2 * rank),
                          static_cast<double>(window.dilations[axis]));
    Value starts = emit.mul(emit.iota(pooled[axis + 2], rank + axis, 2 * rank),
                            static_cast<double>(window.strides[axis]));
    Value at =
        emit.add(starts, emit.sub(taps, emit.sizes(window.low[axis], {})));
    Value last = emit.sizes(shape[axis + 2] - 1, {});
    Value nearest = emit.min(emit.max(at, 0), last);
    isInside = emit.binary<AndOp>(isInside,
                                  emit.compare(Comparison::Equal, at, nearest));
    positions = emit.add(emit.mul(positions, emit.add(last, 1)), nearest);
  }
  Size pixels = product(ArrayRef(shape).drop_front(2));
  Value elements =
      gather(emit, emit.reshape(x, {shape[0], shape[1], pixels}), positions, 2);
  Shape spread = pooled;
  spread.insert(spread.begin() + 2, rank, 1);
  Value isMaximum =
      emit.compare(Comparison::Equal, elements, emit.reshape(maxima, spread));
  isMaximum = emit.binary<OrOp>(
      isMaximum, emit.compare(Comparison::NotEqual, elements, elements));
  Value candidates = emit.select(emit.binary<AndOp>(isMaximum, isInside),
                                 positions, emit.sizes(pixels, {}));
  auto axes = llvm::to_vector(llvm::seq<int64_t>(2, rank + 2));
  return emit.reshape(emit.reduce(candidates, Reduction::Min, axes), pooled);
}

static Value toColumnMajor(Emitter &emit, Value positions,
                           ArrayRef<Size> sizes) {
  Value result = emit.sizes(Size(0), {});
  for (const Size &extent : llvm::reverse(sizes)) {
    Value size = emit.sizes(extent, {});
    result = emit.mul(result, size);
    result = emit.add(result, emit.binary<RemOp>(positions, size));
    positions = emit.div(positions, size);
  }
  return result;
}

static Value importMaxPool(Node &node, Emitter &emit) {
  Value x = node.input(0);
  bool isColumnMajor = node.getFlag("storage_order");
  std::optional<Window> window = readPoolWindow(node, emit);
  if (!window)
    return {};
  window = applyCeilMode(node, *window);
  Value maxima = pool(emit, x, Pooling::Max, *window);
  if (!maxima || !node.isOutputUsed(1))
    return maxima;

  Shape shape = getShape(x);
  ArrayRef<Size> sizes = ArrayRef(shape).drop_front(2);
  Value positions = findMaxima(emit, x, maxima, *window);
  if (isColumnMajor)
    positions = toColumnMajor(emit, positions, sizes);
  Shape spread(shape.size(), 1);
  llvm::copy(ArrayRef(shape).take_front(2), spread.begin());
  Value channels = emit.reshape(emit.iota(shape[0] * shape[1], 0, 1), spread);
  Value starts = emit.mul(channels, emit.sizes(product(sizes), {}));
  node.setOutput(1, emit.add(positions, starts));
  return maxima;
}

/// The p-th root of what `addUp` makes of the p-th powers.
static Value takeNorm(Node &node, Emitter &emit,
                      function_ref<Value(Value)> addUp) {
  auto order = static_cast<double>(node.getInt("p").value_or(2));
  if (order < 1)
    return emit.refuse("'p' must be at least 1");
  Value x = node.input(0);
  Value sums =
      addUp(emit.binary<PowOp>(emit.unary<AbsOp>(emit.widen(x)), order));
  return emit.castLike(emit.binary<PowOp>(sums, 1 / order), x);
}

static Value importLpPool(Node &node, Emitter &emit) {
  std::optional<Window> window = readPoolWindow(node, emit);
  if (!window)
    return {};
  window = applyCeilMode(node, *window);
  Size taps = product(Shape(window->taps.begin(), window->taps.end()));
  return takeNorm(node, emit, [&](Value powers) {
    return emit.mul(pool(emit, powers, Pooling::Average, *window, &*window),
                    static_cast<double>(taps.getOffset()));
  });
}

static Value reduceImage(Node &node, Emitter &emit, Value x,
                         Reduction reduction) {
  if (getRank(x) < 2)
    return emit.refuse("it takes a batch and channels, but " +
                       node.quoteInput(0) + " has the shape " +
                       toString(getShape(x)));
  return emit.reduce(x, reduction,
                     llvm::to_vector(llvm::seq<int64_t>(2, getRank(x))));
}

template <Reduction reduction>
static Value importGlobalPool(Node &node, Emitter &emit) {
  Value x = node.input(0);
  return emit.castLike(reduceImage(node, emit, emit.widen(x), reduction), x);
}

static Value importGlobalLpPool(Node &node, Emitter &emit) {
  return takeNorm(node, emit, [&](Value powers) {
    return reduceImage(node, emit, powers, Reduction::Sum);
  });
}

ArrayRef<OpImporter> getConvolutionOps() {
  static constexpr OpImporter ops[] = {
      {"AveragePool", 1, 1, Takes::Floats, importAveragePool},
      {"Conv", 2, 3, Takes::Floats, importConv},
      {"GlobalAveragePool", 1, 1, Takes::Floats,
       importGlobalPool<Reduction::Mean>},
      {"GlobalLpPool", 1, 1, Takes::Floats, importGlobalLpPool},
      {"GlobalMaxPool", 1, 1, Takes::Floats, importGlobalPool<Reduction::Max>},
      {"LpPool", 1, 1, Takes::Floats, importLpPool},
      {"MaxPool", 1, 1, Takes::Numbers, importMaxPool},
  };
  return ops;
}

} // namespace rabbet::onnx
