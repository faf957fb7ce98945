#include "Window.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

std::optional<Window> readWindow(Node &node, Emitter &emit, Integers taps) {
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
  } else if (autoPad.starts_with("SAME")) {
    window.padToSame(ArrayRef(shape).drop_front(2), autoPad == "SAME_UPPER");
  }
  return window;
}

std::optional<Window> readKernelWindow(Node &node, Emitter &emit,
                                       Value weights) {
  Value x = node.input(0);
  auto kernel = cast<RankedTensorType>(weights.getType());
  std::string shape = toString(getShape(weights));
  if (getRank(weights) != getRank(x) || getRank(x) < 3) {
    emit.error() << "the input " << toString(getShape(x)) << " and the weights "
                 << shape << " must have one rank, of 3 to 5";
    return std::nullopt;
  }
  if (!kernel.hasStaticShape()) {
    emit.error() << "the weights' shape " << shape
                 << " must be constant; pin it with --input-shapes";
    return std::nullopt;
  }
  Integers taps(kernel.getShape().drop_front(2));
  if (node.getInts("kernel_shape").value_or(taps) != taps) {
    emit.error() << "'kernel_shape' contradicts the weights' shape " << shape;
    return std::nullopt;
  }
  return readWindow(node, emit, taps);
}

Value convolve(Node &node, Emitter &emit, Value input, Value weights) {
  if (!input || !weights)
    return {};
  std::optional<Window> window = readKernelWindow(node, emit, weights);
  if (!window)
    return {};
  return convolve(emit, input, weights, *window,
                  node.getInt("group").value_or(1));
}

} // namespace rabbet::onnx
