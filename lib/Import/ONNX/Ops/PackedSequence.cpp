#include "PackedSequence.h"

#include "../OpTable.h"
#include "../Symbols.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// The one element of `tensor`; 0 after an error.
static Size readCount(Node &node, Emitter &emit, Value tensor) {
  tensor = emit.reshape(tensor, {});
  return tensor ? node.getSymbols().readCount(node.getLoc(), tensor) : 0;
}

/// How many elements the tensors before `position` have.
static Size locate(Node &node, Emitter &emit, const Sequence &sequence,
                   const Size &position) {
  if (position == 0)
    return 0;
  if (position == sequence.getLength())
    return getShape(sequence.elements).front();
  Value earlier = emit.slice(sequence.rows, 0, 0, position);
  Value counts = emit.reduce(earlier, Reduction::Product, 1);
  return readCount(node, emit, emit.reduce(counts, Reduction::Sum, 0));
}

static Shape getShapeAt(Node &node, Emitter &emit, const Sequence &sequence,
                        const Size &position) {
  Value row = emit.slice(sequence.rows, 0, position, 1);
  Shape shape;
  for (auto [axis, common] : llvm::enumerate(sequence.packing.shape))
    shape.push_back(
        common ? *common
               : readCount(node, emit,
                           emit.slice(row, 1, static_cast<int64_t>(axis), 1)));
  return shape;
}

Value getTensorAt(Node &node, Emitter &emit, const Sequence &sequence,
                  const Size &position) {
  if (sequence.packing.isUniform())
    return emit.squeeze(emit.slice(sequence.rows, 0, position, 1), 0);
  Shape shape = getShapeAt(node, emit, sequence, position);
  Size start = locate(node, emit, sequence, position);
  return emit.reshape(emit.slice(sequence.elements, 0, start, product(shape)),
                      shape);
}

/// Drops `count` rows of `tensor` from `start` on, and puts `added` there.
static Value replaceRows(Emitter &emit, Value tensor, const Size &start,
                         const Size &count, ArrayRef<Value> added) {
  Size rest = getShape(tensor).front() - start - count;
  SmallVector<Value> parts(added);
  if (rest != 0)
    parts.push_back(emit.slice(tensor, 0, start + count, rest));
  if (start != 0 || parts.empty())
    parts.insert(parts.begin(), emit.slice(tensor, 0, 0, start));
  return concat(emit, parts, 0);
}

std::optional<Sequence> insertAt(Node &node, Emitter &emit,
                                 const Sequence &sequence, const Size &position,
                                 const Sequence &added) {
  Sequence longer = sequence;
  if (!(longer.rows =
            replaceRows(emit, sequence.rows, position, 0, added.rows)))
    return std::nullopt;
  if (sequence.packing.isUniform())
    return longer;
  Size start = locate(node, emit, sequence, position);
  longer.elements =
      replaceRows(emit, sequence.elements, start, 0, added.elements);
  return longer.elements ? std::optional(longer) : std::nullopt;
}

std::optional<Sequence> eraseAt(Node &node, Emitter &emit,
                                const Sequence &sequence,
                                const Size &position) {
  Sequence shorter = sequence;
  if (!(shorter.rows = replaceRows(emit, sequence.rows, position, 1, {})))
    return std::nullopt;
  if (sequence.packing.isUniform())
    return shorter;
  Size start = locate(node, emit, sequence, position);
  Size count = product(getShapeAt(node, emit, sequence, position));
  shorter.elements = replaceRows(emit, sequence.elements, start, count, {});
  return shorter.elements ? std::optional(shorter) : std::nullopt;
}

/// Joins tensors that have these `lengths` along `axis`, into one of `shape`.
static Value concatUneven(Emitter &emit, Value elements, Value lengths,
                          ArrayRef<Size> shape, size_t axis) {
  // Each tensor is `outer` runs of lines, and a line has `inner` elements.
  Size outer = product(shape.take_front(axis)), total = shape[axis];
  Size inner = product(shape.drop_front(axis + 1));
  if (outer == 1)
    return emit.reshape(elements, shape);

  // A place along the axis belongs to the tensor after those that end by then.
  auto accumulate = [&](Value counts) {
    return emit.build<CumulateOp>(counts, Cumulation::Sum, 0, false, false);
  };
  Value ends = accumulate(lengths);
  Value endings = emit.build<ScatterElementsOp>(
      emit.broadcast(emit.sizes(Size(0), {}), total + 1), ends,
      emit.broadcast(emit.sizes(Size(1), {}), getShape(lengths)), 0,
      ReductionAttr::get(elements.getContext(), Reduction::Sum));
  Value owners = emit.slice(accumulate(endings), 0, 0, total);
  Value length = gather(emit, lengths, owners, 0);
  Value start = emit.sub(gather(emit, ends, owners, 0), length);

  Value firstRun = emit.add(emit.mul(start, emit.sizes(outer - 1, {})),
                            emit.iota(total, 0, 1));
  Value lines = emit.add(firstRun, emit.mul(length, emit.iota(outer, 0, 2)));
  return emit.reshape(
      gather(emit, emit.reshape(elements, {outer * total, inner}), lines, 0),
      shape);
}

Value concatAll(Node &node, Emitter &emit, const Sequence &sequence,
                size_t axis, bool stacks) {
  Size count = sequence.getLength();
  Shape shape;
  Value lengths;
  for (auto [index, common] : llvm::enumerate(sequence.packing.shape)) {
    if (common) {
      shape.push_back(*common);
      continue;
    }
    Value sizes = emit.reshape(
        emit.slice(sequence.rows, 1, static_cast<int64_t>(index), 1), count);
    Size sum = readCount(node, emit, emit.reduce(sizes, Reduction::Sum, 0));
    if (index == axis && !stacks) {
      lengths = sizes;
      shape.push_back(sum);
      continue;
    }
    Value most = emit.max(emit.reduce(sizes, Reduction::Max, 0), 0);
    shape.push_back(readCount(node, emit, most));
    if (!node.require(
            {SizeCondition::Relation::Equal, sum, count * shape.back(),
             "the tensors of " + node.quoteInput(0) +
                 " differ in size along axis " + std::to_string(index)}))
      return {};
  }
  if (lengths)
    return concatUneven(emit, sequence.elements, lengths, shape, axis);

  Value rows = sequence.rows;
  if (!sequence.packing.isUniform()) {
    Shape stacked = shape;
    stacked.insert(stacked.begin(), count);
    rows = emit.reshape(sequence.elements, stacked);
  }
  rows = moveAxis(emit, rows, 0, axis);
  if (stacks)
    return rows;
  shape[axis] = shape[axis] * count;
  return emit.reshape(rows, shape);
}

} // namespace rabbet::onnx
