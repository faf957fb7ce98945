// Convolution and pooling.

#include "Window.h"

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
