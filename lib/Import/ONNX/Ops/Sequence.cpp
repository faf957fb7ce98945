// Ops on sequences. A list stays one for as long as positions are constant.

#include "Operands.h"
#include "PackedSequence.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Each part of a list costs ops; real models unbind at most a few hundred
/// steps.
static constexpr int64_t maxParts = 4096;

/// The sequence that is the first input; all others must be tensors.
static const Sequence *getSequence(Node &node, Emitter &emit) {
  for (size_t index = 0; index < node.getInputs().size(); ++index) {
    if (index == 0 ? node.sequence(index) != nullptr : !node.sequence(index))
      continue;
    emit.error() << node.quoteInput(index) << " must be a "
                 << (index == 0 ? "sequence" : "tensor");
    return nullptr;
  }
  return node.sequence(0);
}

/// Gives null, as the importer of an op that makes a sequence must.
static Value setSequence(Node &node, const std::optional<Sequence> &sequence) {
  if (sequence)
    node.setNamedOutput(0, sequence->share());
  return {};
}

/// A place among `count` tensors, of which `last` is the highest allowed.
static std::optional<Size> getPosition(Node &node, Emitter &emit, size_t index,
                                       const Size &count, const Size &last) {
  std::optional<Shape> given = Shape{last};
  if (node.input(index))
    given = getScalarInput(node, emit, index) ? node.getSizesInput(index)
                                              : std::nullopt;
  if (!given)
    return std::nullopt;
  Size position = given->front();
  if (position.isAtMost(-1 - count) || (last + 1).isAtMost(position) ||
      last == -1) {
    emit.error() << "position " << position.str()
                 << " is out of range for a sequence of " << count.str();
    return std::nullopt;
  }
  using Relation = SizeCondition::Relation;
  if (!node.require({Relation::AtMost, position, last,
                     "position {} is out of range: the last is {}"}) ||
      !node.require({Relation::AtMost, 0 - count, position,
                     "the first position is {}, so {} is out of range"}))
    return std::nullopt;
  if (position == last)
    return position;
  return node.abbreviate(position + count * isLess(position, 0));
}

/// What the tensors of all `sequences` have in common.
static std::optional<SequencePacking>
findPacking(Node &node, Emitter &emit, ArrayRef<const Sequence *> sequences) {
  SequencePacking packing;
  for (const Sequence *sequence : sequences) {
    if (packing.admit(*sequence))
      continue;
    emit.error() << "only a run can tell the length of " << node.quoteInput(0)
                 << " or the position, so all tensors must have one type and "
                    "rank";
    return std::nullopt;
  }
  return packing;
}

/// `sequence` is packed already, or is not empty.
static std::optional<Sequence> pack(Node &node, Emitter &emit,
                                    const Sequence &sequence) {
  std::optional<SequencePacking> packing = findPacking(node, emit, &sequence);
  return packing ? sequence.pack(emit, *packing) : std::nullopt;
}

/// Parts of `size`, but for the last, which takes the rest.
static std::optional<Shape> chunk(Emitter &emit, const Size &extent,
                                  const Size &size) {
  if (size.isAtMost(0)) {
    emit.error() << "the size of a part must be positive, not " << size.str();
    return std::nullopt;
  }
  Size count = extent.floorDiv(size);
  if (count * size != extent)
    count = extent.ceilDiv(size);
  if (!count.isAtMost(maxParts) || !count.isConstant()) {
    emit.error() << "the number of parts, " << count.str() << ", must be "
                 << (count.isConstant()
                         ? "at most " + std::to_string(maxParts)
                         : "constant; pin the sizes with --input-shapes");
    return std::nullopt;
  }
  Shape sizes(count.getOffset(), size);
  if (!sizes.empty())
    sizes.back() = extent - size * (count - 1);
  return sizes;
}

/// Any number of parts of `size`, which divides the `axis`.
static Value splitIntoRows(Emitter &emit, Value x, size_t axis,
                           const Size &size, bool dropsAxis) {
  Shape shape = getShape(x);
  shape[axis] = shape[axis].floorDiv(size);
  if (!dropsAxis)
    shape.insert(shape.begin() + axis + 1, size);
  return moveAxis(emit, emit.reshape(x, shape), axis, 0);
}

static Value importSplitToSequence(Node &node, Emitter &emit) {
  Value x = node.input(0), split = node.input(1);
  bool dropsAxis = !node.getFlag("keepdims", true) && !split;
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(x));
  std::optional<Shape> sizes = split ? node.getSizesInput(1) : Shape{1};
  if (!axis || !sizes)
    return {};
  Size extent = getShape(x)[*axis], start = 0;
  if (!split || getRank(split) == 0) {
    Size size = sizes->front(), count = extent.floorDiv(size);
    if (Size(1).isAtMost(size) && count * size == extent &&
        !(count.isConstant() && count.isAtMost(maxParts))) {
      Value rows = splitIntoRows(emit, x, *axis, size, dropsAxis);
      return rows ? setSequence(node, Sequence::ofRows(rows)) : Value();
    }
    sizes = chunk(emit, extent, size);
  }
  Sequence parts;
  for (const Size &size : sizes.value_or(Shape())) {
    Value part = emit.slice(x, *axis, start, size);
    parts.list.push_back(dropsAxis ? emit.squeeze(part, *axis) : part);
    start = start + size;
  }
  node.require({SizeCondition::Relation::Equal, start, extent,
                "the parts add up to {}, but the axis has size {}"});
  return setSequence(node, parts);
}

static Value importSequenceConstruct(Node &node, Emitter &) {
  return setSequence(node, Sequence::ofList(node.getInputs()));
}

static Value importSequenceEmpty(Node &node, Emitter &) {
  node.ignore({"dtype"});
  return setSequence(node, Sequence());
}

static Value importSequenceLength(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  return sequence ? emit.sizes(sequence->getLength(), {}) : Value();
}

static Value importSequenceAt(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  Size count = sequence->getLength();
  std::optional<Size> at = getPosition(node, emit, 1, count, count - 1);
  if (!at)
    return {};
  if (!sequence->isPacked() && at->isConstant())
    return sequence->list[at->getOffset()];
  std::optional<Sequence> packed = pack(node, emit, *sequence);
  return packed ? getTensorAt(node, emit, *packed, *at) : Value();
}

static Value importSequenceInsert(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  Size count = sequence->getLength();
  std::optional<Size> at = getPosition(node, emit, 2, count, count);
  if (!at)
    return {};
  if (!sequence->isPacked() && at->isConstant()) {
    Sequence longer = *sequence;
    longer.list.insert(longer.list.begin() + at->getOffset(), node.input(1));
    return setSequence(node, longer);
  }
  Sequence one = Sequence::ofList(node.input(1));
  std::optional<SequencePacking> packing =
      findPacking(node, emit, {sequence, &one});
  if (!packing)
    return {};
  std::optional<Sequence> packed = sequence->pack(emit, *packing);
  std::optional<Sequence> added = one.pack(emit, *packing);
  if (!packed || !added)
    return {};
  return setSequence(node, insertAt(node, emit, *packed, *at, *added));
}

static Value importSequenceErase(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  Size count = sequence->getLength();
  std::optional<Size> at = getPosition(node, emit, 1, count, count - 1);
  if (!at)
    return {};
  if (!sequence->isPacked() && at->isConstant()) {
    Sequence shorter = *sequence;
    shorter.list.erase(shorter.list.begin() + at->getOffset());
    return setSequence(node, shorter);
  }
  std::optional<Sequence> packed = pack(node, emit, *sequence);
  return packed ? setSequence(node, eraseAt(node, emit, *packed, *at))
                : Value();
}

static Value stack(Emitter &emit, ArrayRef<Value> list, size_t axis) {
  SmallVector<Value> parts;
  for (Value part : list)
    parts.push_back(moveAxis(emit, emit.raiseRank(part, getRank(part) + 1), 0,
                             std::min(axis, getRank(part))));
  return concat(emit, parts, axis);
}

static Value importConcatFromSequence(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  bool isPacked = sequence->isPacked(), stacks = node.getFlag("new_axis");
  if (!isPacked && sequence->list.empty())
    return emit.refuse("the sequence " + node.quoteInput(0) + " is empty");
  if (!isPacked && !stacks)
    return importAs("Concat", node, emit, sequence->list);
  std::optional<int64_t> axis = node.getInt("axis");
  if (!axis)
    return emit.refuse("the attribute 'axis' is missing");
  size_t rank = isPacked ? sequence->packing.shape.size()
                         : getRank(sequence->list.front());
  if (!(axis = node.resolveAxis(*axis, rank + stacks)))
    return {};
  return isPacked ? concatAll(node, emit, *sequence, *axis, stacks)
                  : stack(emit, sequence->list, *axis);
}

ArrayRef<OpImporter> getSequenceOps() {
  constexpr Takes any = Takes::Anything;
  constexpr bool takesSequences = true;
  static constexpr OpImporter ops[] = {
      {"ConcatFromSequence", 1, 1, any, importConcatFromSequence,
       takesSequences},
      {"SequenceAt", 2, 2, any, importSequenceAt, takesSequences},
      {"SequenceConstruct", 1, OpImporter::variadic, any,
       importSequenceConstruct},
      {"SequenceEmpty", 0, 0, any, importSequenceEmpty},
      {"SequenceErase", 1, 2, any, importSequenceErase, takesSequences},
      {"SequenceInsert", 2, 3, any, importSequenceInsert, takesSequences},
      {"SequenceLength", 1, 1, any, importSequenceLength, takesSequences},
      {"SplitToSequence", 1, 2, any, importSplitToSequence},
  };
  return ops;
}

} // namespace rabbet::onnx
