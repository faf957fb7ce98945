#include "Sequence.h"

#include "OpTable.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static SequencePacking getPacking(Type elementType, ArrayRef<Size> shape) {
  return {elementType, {shape.begin(), shape.end()}};
}

static bool merge(SequencePacking &packing, const SequencePacking &other) {
  if (!packing.elementType)
    packing = other;
  if (packing.elementType != other.elementType ||
      packing.shape.size() != other.shape.size())
    return false;
  for (auto [size, otherSize] : llvm::zip(packing.shape, other.shape))
    if (size != otherSize)
      size.reset();
  return true;
}

bool SequencePacking::admit(const Sequence &sequence) {
  if (sequence.isPacked())
    return merge(*this, sequence.packing);
  return llvm::all_of(sequence.list, [&](Value tensor) {
    return merge(*this, getPacking(getElementType(tensor), getShape(tensor)));
  });
}

Sequence Sequence::ofList(ArrayRef<Value> tensors) {
  return {.list = SmallVector<Value>(tensors)};
}

Sequence Sequence::ofRows(Value rows) {
  return {.packing = getPacking(getElementType(rows),
                                ArrayRef<Size>(getShape(rows)).drop_front()),
          .rows = rows};
}

Size Sequence::getLength() const {
  return isPacked() ? getShape(rows).front() : Size(std::ssize(list));
}

/// Joins `parts` along axis 0. If there is none, `shape` gives the other axes.
static Value join(Emitter &emit, ArrayRef<Value> parts, Type elementType,
                  Shape shape) {
  if (!parts.empty())
    return concat(emit, parts, 0);
  shape.insert(shape.begin(), 0);
  return emit.broadcast(emit.scalar(elementType, 0), shape);
}

static Value flatten(Emitter &emit, Value tensor) {
  return emit.reshape(tensor, product(getShape(tensor)));
}

static Value stackList(Emitter &emit, ArrayRef<Value> list,
                       const SequencePacking &packing) {
  SmallVector<Value> parts;
  for (Value tensor : list)
    parts.push_back(emit.raiseRank(tensor, getRank(tensor) + 1));
  Shape shape;
  for (const std::optional<Size> &size : packing.shape)
    shape.push_back(size.value_or(0));
  return join(emit, parts, packing.elementType, shape);
}

std::optional<Sequence> Sequence::pack(Emitter &emit,
                                       const SequencePacking &wanted) const {
  Sequence packed{.packing = wanted, .rows = rows, .elements = elements};
  Size rank = std::ssize(wanted.shape);
  if (wanted.isUniform()) {
    if (!isPacked())
      packed.rows = stackList(emit, list, wanted);
  } else if (!isPacked()) {
    SmallVector<Value> sizes, parts;
    for (Value tensor : list) {
      sizes.push_back(emit.sizes(getShape(tensor), {1, rank}));
      parts.push_back(flatten(emit, tensor));
    }
    packed.rows = join(emit, sizes, emit.getBuilder().getI64Type(), {rank});
    packed.elements = join(emit, parts, wanted.elementType, {});
  } else if (packing.isUniform()) {
    Value sizes =
        emit.sizes(ArrayRef<Size>(getShape(rows)).drop_front(), {1, rank});
    packed.rows = emit.broadcast(sizes, {getLength(), rank});
    packed.elements = flatten(emit, rows);
  }
  if (!packed.rows || (!wanted.isUniform() && !packed.elements))
    return std::nullopt;
  return packed;
}

} // namespace rabbet::onnx
