// Sequences, as lists of values that exist only while the model is imported.

#include "Operands.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Each part costs ops; real models unbind at most a few hundred steps.
static constexpr int64_t maxParts = 4096;

/// The sequence that is the first input; all others must be tensors.
static const Sequence *getSequence(Node &node, Emitter &emit) {
  for (size_t index = 0; index < node.getInputs().size(); ++index) {
    if (bool(node.sequence(index)) == (index == 0))
      continue;
    emit.error() << node.quoteInput(index) << " must be a "
                 << (index == 0 ? "sequence" : "tensor");
    return nullptr;
  }
  return node.sequence(0);
}

/// A place among `count` tensors, of which `last` is the highest allowed.
static std::optional<int64_t> getPosition(Node &node, Emitter &emit,
                                          size_t index, int64_t count,
                                          int64_t last) {
  std::optional<Integers> given = Integers{last};
  if (node.input(index))
    given = getScalarInput(node, emit, index) ? node.getIntsInput(index)
                                              : std::nullopt;
  if (!given)
    return std::nullopt;
  int64_t position = given->front();
  if (position >= -count && position <= last)
    return position < 0 ? position + count : position;
  emit.error() << "position " << position
               << " is out of range for a sequence of " << count;
  return std::nullopt;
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

static Value importSplitToSequence(Node &node, Emitter &emit) {
  Value x = node.input(0), split = node.input(1);
  bool dropsAxis = !node.getFlag("keepdims", true) && !split;
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(0), getRank(x));
  std::optional<Shape> sizes = split ? node.getSizesInput(1) : Shape{1};
  if (!axis || !sizes)
    return {};
  Size extent = getShape(x)[*axis], start = 0;
  if (!split || getRank(split) == 0)
    sizes = chunk(emit, extent, sizes->front());
  Sequence parts;
  for (const Size &size : sizes.value_or(Shape())) {
    Value part = emit.slice(x, *axis, start, size);
    parts.push_back(dropsAxis ? emit.squeeze(part, *axis) : part);
    start = start + size;
  }
  node.require({SizeCondition::Relation::Equal, start, extent,
                "the parts add up to {}, but the axis has size {}"});
  node.setSequence(0, parts);
  return {};
}

static Value importSequenceConstruct(Node &node, Emitter &) {
  node.setSequence(0, node.getInputs());
  return {};
}

static Value importSequenceEmpty(Node &node, Emitter &) {
  node.ignore({"dtype"});
  node.setSequence(0, {});
  return {};
}

static Value importSequenceLength(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  return sequence ? emit.sizes(Size(std::ssize(*sequence)), {}) : Value();
}

static Value stack(Emitter &emit, const Sequence &sequence, size_t axis) {
  Sequence parts;
  for (Value part : sequence)
    parts.push_back(moveAxis(emit, emit.raiseRank(part, getRank(part) + 1), 0,
                             std::min(axis, getRank(part))));
  return concat(emit, parts, axis);
}

static Value importSequenceAt(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  int64_t count = std::ssize(*sequence);
  std::optional<Shape> known = evaluateSizes(node.input(1));
  if (known && llvm::all_of(*known, std::mem_fn(&Size::isConstant))) {
    std::optional<int64_t> position =
        getPosition(node, emit, 1, count, count - 1);
    return position ? (*sequence)[*position] : Value();
  }
  if (count == 0 || !llvm::all_equal(ValueRange(*sequence).getTypes()))
    return emit.refuse("the position " + node.quoteInput(1) +
                       " is not constant, so there must be tensors in " +
                       node.quoteInput(0) + ", and all must have one shape");
  Value position = getScalarInput(node, emit, 1);
  return gather(emit, stack(emit, *sequence, 0), position, 0);
}

static Value importSequenceInsert(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  Sequence longer = *sequence;
  int64_t count = std::ssize(longer);
  if (std::optional<int64_t> at = getPosition(node, emit, 2, count, count))
    longer.insert(longer.begin() + *at, node.input(1));
  node.setSequence(0, longer);
  return {};
}

static Value importSequenceErase(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  Sequence shorter = *sequence;
  int64_t count = std::ssize(shorter);
  if (std::optional<int64_t> at = getPosition(node, emit, 1, count, count - 1))
    shorter.erase(shorter.begin() + *at);
  node.setSequence(0, shorter);
  return {};
}

static Value importConcatFromSequence(Node &node, Emitter &emit) {
  const Sequence *sequence = getSequence(node, emit);
  if (!sequence)
    return {};
  if (sequence->empty())
    return emit.refuse("the sequence " + node.quoteInput(0) + " is empty");
  if (!node.getFlag("new_axis"))
    return importAs("Concat", node, emit, *sequence);
  std::optional<int64_t> axis = node.getInt("axis");
  if (!axis)
    return emit.refuse("the attribute 'axis' is missing");
  axis = node.resolveAxis(*axis, getRank(sequence->front()) + 1);
  return axis ? stack(emit, *sequence, *axis) : Value();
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
