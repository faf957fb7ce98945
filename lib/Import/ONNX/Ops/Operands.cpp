#include "Operands.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

std::optional<Shape> getShapeOf(Node &node, Emitter &emit, size_t index,
                                ArrayRef<StringRef> axes) {
  if (!node.input(index)) {
    emit.error() << "input " << index << " is missing";
    return std::nullopt;
  }
  Shape shape = getShape(node.input(index));
  if (shape.size() == axes.size())
    return shape;
  emit.error() << node.quoteInput(index) << " must have the axes ["
               << llvm::join(axes, ", ") << "], but has the shape "
               << toString(shape);
  return std::nullopt;
}

Value getOptionalInput(Node &node, Emitter &emit, size_t index,
                       ArrayRef<Size> shape) {
  return node.input(index) ? getInputOfShape(node, emit, index, shape)
                           : Value();
}

bool checkTogether(Node &node, Emitter &emit, size_t first, size_t second) {
  if (!node.input(first) == !node.input(second))
    return true;
  if (!node.input(first))
    std::swap(first, second);
  emit.error() << "input " << second << " is missing, but goes together with "
               << node.quoteInput(first);
  return false;
}

void refuseInput(Node &node, Emitter &emit, size_t index, StringRef name) {
  if (node.input(index))
    emit.error() << "the input '" << name << "' (" << node.quoteInput(index)
                 << ") is not supported";
}

void requireValue(Node &node, Emitter &emit, StringRef name, int64_t value) {
  if (int64_t given = node.getInt(name).value_or(value); given != value)
    emit.error() << "the attribute '" << name << "' is " << given
                 << ", but only " << value << " is supported";
}

int64_t getCount(Node &node, Emitter &emit, StringRef name,
                 std::optional<int64_t> fallback) {
  std::optional<int64_t> count = node.getInt(name);
  if (!count && fallback)
    return *fallback;
  if (!count)
    emit.error() << "the attribute '" << name << "' is missing";
  else if (*count < 1 || *count > INT32_MAX)
    emit.error() << "the attribute '" << name << "' must be from 1 to "
                 << INT32_MAX << ", not " << *count;
  else
    return *count;
  return 1;
}

Value checkRange(Emitter &emit, Value values, const Size &most) {
  if (!values)
    return {};
  if (!getElementType(values).isInteger())
    return emit.refuse("lengths and positions must be integers, not " +
                       getTypeName(getElementType(values)));
  // A gather checks its indices, but counts a negative one from the end.
  values = emit.cast(values, emit.getBuilder().getI64Type());
  Value indices =
      emit.select(emit.compare(Comparison::Less, values, 0),
                  emit.sub(values, emit.sizes(most + 1, {})), values);
  return gather(emit, getPositions(emit, most + 1, 0, 1), indices, 0);
}

Value getPositions(Emitter &emit, const Size &count, size_t axis, size_t rank) {
  return emit.cast(emit.iota(count, axis, rank),
                   emit.getBuilder().getI32Type());
}

Value addBias(Emitter &emit, Value x, Value bias) {
  return bias ? emit.add(x, bias) : x;
}

Value bitcast(Emitter &emit, Value x, Type elementType) {
  if (!x)
    return {};
  return buildAs<BitcastOp>(emit.getBuilder(), x.getLoc(),
                            getTensorType(getShape(x), elementType), x);
}

Value importAs(StringRef opType, Node &node, Emitter &emit,
               ArrayRef<Value> inputs) {
  const OpImporter *importer = findOpImporter(opType);
  if (llvm::is_contained(inputs.take_front(importer->minInputs), Value()))
    return {};
  ArrayRef<Value> own = node.exchangeInputs(inputs);
  Value result = importer->import(node, emit);
  (void)node.exchangeInputs(own);
  return result;
}

} // namespace rabbet::onnx
