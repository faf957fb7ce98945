#include "NodeInputs.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

bool checkRank(Node &node, Emitter &emit, size_t least, size_t index) {
  if (getRank(node.input(index)) >= least)
    return true;
  emit.error() << "it needs at least " << least << " axes, but "
               << node.quoteInput(index) << " has the shape "
               << toString(getShape(node.input(index)));
  return false;
}

Value getInputOfShape(Node &node, Emitter &emit, size_t index,
                      ArrayRef<Size> shape) {
  Shape given = getShape(node.input(index));
  auto mayEqual = [](const Size &lhs, const Size &rhs) {
    return (lhs - rhs).getConstant().value_or(0) == 0;
  };
  if (!std::ranges::equal(given, shape, mayEqual))
    return emit.refuse(node.quoteInput(index) + " must have the shape " +
                       toString(shape) + ", not " + toString(given));
  // The broadcast lets a size of 1 pass, which the reshape then does not.
  Value input = emit.reshape(node.input(index), shape);
  return emit.broadcast(node.input(index), shape) ? input : Value();
}

Value getScalarInput(Node &node, Emitter &emit, size_t index) {
  Shape shape = getShape(node.input(index));
  if (product(shape).getConstant().value_or(1) != 1)
    return emit.refuse(node.quoteInput(index) +
                       " must be a scalar, but has the shape " +
                       toString(shape));
  return emit.reshape(node.input(index), {});
}

std::optional<Size> getSizeInput(Node &node, Emitter &emit, size_t index) {
  if (!getScalarInput(node, emit, index))
    return std::nullopt;
  std::optional<Shape> sizes = node.getSizesInput(index);
  if (!sizes)
    return std::nullopt;
  if (!sizes->front().isAtMost(-1))
    return sizes->front();
  emit.error() << node.quoteInput(index) << " must not be negative, but is "
               << sizes->front().str();
  return std::nullopt;
}

Type getTypeAttribute(Node &node, Emitter &emit, StringRef name,
                      Type fallback) {
  std::optional<int64_t> code = node.getInt(name);
  if (code)
    return convertElementType(*code, emit.getBuilder().getContext(),
                              [&] { return emit.error(); });
  if (!fallback)
    emit.error() << "the attribute '" << name << "' is missing";
  return fallback;
}

} // namespace rabbet::onnx
