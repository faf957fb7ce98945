// Convolution and pooling.

#include "../OpTable.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

namespace {

/// How a window slides over each spatial axis.
struct Window {
  Integers taps, strides, dilations;
  Shape low, high;

  Size getSpan(size_t axis) const {
    return (Size(taps[axis]) - 1) * dilations[axis] + 1;
  }
};

} // namespace

/// Pads so that the result has the input's size over the stride, rounded up.
static void padToSame(Window &window, ArrayRef<Size> sizes, bool moreAtEnd) {
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    int64_t stride = window.strides[axis];
    Size lastStart = (size.ceilDiv(stride) - 1) * stride;
    Size total = Size::max(lastStart + window.getSpan(axis) - size, 0);
    Size half = total.floorDiv(2);
    window.low[axis] = moreAtEnd ? half : total - half;
    window.high[axis] = total - window.low[axis];
  }
}

static std::optional<Window> readWindow(Node &node, Emitter &emit,
                                        Integers taps) {
  Shape shape = getShape(node.input(0));
  if (shape.size() < 3 || shape.size() > 5) {
    emit.error() << "it takes a batch, channels and one to three spatial axes, "
                 << "but " << node.quoteInput(0) << " has the shape "
                 << toString(shape);
    return std::nullopt;
  }
  size_t rank = shape.size() - 2;
  Window window{std::move(taps),
                node.getInts("strides").value_or(Integers(rank, 1)),
                node.getInts("dilations").value_or(Integers(rank, 1)),
                Shape(rank, 0), Shape(rank, 0)};
  Integers pads = node.getInts("pads").value_or(Integers(2 * rank, 0));
  StringRef autoPad = node.getChoice(
      "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});

  auto check = [&](StringRef name, ArrayRef<int64_t> list, size_t count,
                   int64_t least) {
    auto isSound = [&](int64_t n) { return n >= least && n <= INT32_MAX; };
    if (list.size() == count && llvm::all_of(list, isSound))
      return true;
    emit.error() << "'" << name << "' must be " << count << " numbers from "
                 << least << " up, not [" << list << "]";
    return false;
  };
  if (!check("kernel_shape", window.taps, rank, 1) ||
      !check("strides", window.strides, rank, 1) ||
      !check("dilations", window.dilations, rank, 1) ||
      !check("pads", pads, 2 * rank, 0))
    return std::nullopt;

  if (autoPad == "NOTSET") {
    window.low.assign(pads.begin(), pads.begin() + rank);
    window.high.assign(pads.begin() + rank, pads.end());
  } else if (autoPad != "VALID") {
    padToSame(window, ArrayRef(shape).drop_front(2), autoPad == "SAME_UPPER");
  }
  return window;
}

static Value importConv(Node &node, Emitter &emit) {
  Value x = node.input(0), weights = node.input(1);
  auto kernel = cast<RankedTensorType>(weights.getType());
  if (getElementType(x).isF64())
    return emit.refuse("float64 convolutions are not supported");
  if (getRank(weights) != getRank(x) || getRank(x) < 3)
    return emit.refuse("the input " + toString(getShape(x)) +
                       " and the weights " + toString(getShape(weights)) +
                       " must have one rank, of 3 to 5");
  if (!kernel.hasStaticShape())
    return emit.refuse("the weights' shape " + toString(getShape(weights)) +
                       " must be constant; pin it with --input-shapes");
  Integers taps(kernel.getShape().drop_front(2));
  if (node.getInts("kernel_shape").value_or(taps) != taps)
    return emit.refuse("'kernel_shape' contradicts the weights' shape " +
                       toString(getShape(weights)));
  std::optional<Window> window = readWindow(node, emit, taps);
  if (!window)
    return {};

  std::string layout = Layout::getDataLetters(taps.size());
  Value result = emit.build<ConvOp>(
      x, weights, layout, Layout::getKernelLetters(taps.size()), layout,
      window->strides, window->dilations, window->low, window->high,
      node.getInt("group").value_or(1), /*layout_pinned=*/false,
      /*accumulation=*/nullptr);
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

template <Pooling pooling>
static Value importPool(Node &node, Emitter &emit) {
  Value x = node.input(0);
  // It concerns only the indices, which are not supported.
  node.ignore({"storage_order"});
  std::optional<Window> window =
      readWindow(node, emit, node.getInts("kernel_shape").value_or(Integers()));
  if (!window)
    return {};
  Shape high = window->high;
  if (node.getFlag("ceil_mode"))
    high = getCeilModePads(*window, ArrayRef<Size>(getShape(x)).drop_front(2));

  SizesAttr countedLow, countedHigh;
  if (pooling == Pooling::Average && node.getFlag("count_include_pad")) {
    Shape counted;
    for (auto [given, used] : llvm::zip(window->high, high))
      counted.push_back(Size::min(given, used));
    countedLow = SizesAttr::get(x.getContext(), window->low);
    countedHigh = SizesAttr::get(x.getContext(), counted);
  }
  return emit.build<PoolOp>(x, pooling,
                            Layout::getDataLetters(window->taps.size()),
                            window->taps, window->strides, window->dilations,
                            window->low, high, countedLow, countedHigh,
                            /*layout_pinned=*/false);
}

template <Reduction reduction>
static Value importGlobalPool(Node &node, Emitter &emit) {
  Value x = node.input(0);
  if (getRank(x) < 2)
    return emit.refuse("it takes a batch and channels, but " +
                       node.quoteInput(0) + " has the shape " +
                       toString(getShape(x)));
  auto axes = llvm::to_vector(llvm::seq<int64_t>(2, getRank(x)));
  return emit.castLike(emit.reduce(emit.widen(x), reduction, axes), x);
}

ArrayRef<OpImporter> getConvolutionOps() {
  static constexpr OpImporter ops[] = {
      {"AveragePool", 1, 1, Takes::Floats, importPool<Pooling::Average>},
      {"Conv", 2, 3, Takes::Floats, importConv},
      {"GlobalAveragePool", 1, 1, Takes::Floats,
       importGlobalPool<Reduction::Mean>},
      {"GlobalMaxPool", 1, 1, Takes::Floats, importGlobalPool<Reduction::Max>},
      {"MaxPool", 1, 1, Takes::Numbers, importPool<Pooling::Max>},
  };
  return ops;
}

} // namespace rabbet::onnx
