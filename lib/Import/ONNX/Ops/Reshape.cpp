// Ops that reshape, permute or repeat a whole tensor.

#include "../OpTable.h"
#include "../Question.h"
#include "../SizeRules.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

using Condition = SizeCondition::Relation;

/// Settles a Reshape's sizes that may turn out to be -1. Each becomes a symbol.
static bool inferAtRunTime(Node &node, Shape &shape, ArrayRef<size_t> doubtful,
                           const Size &count) {
  Shape isInferred;
  Size inferredAxes;
  for (size_t axis : doubtful) {
    Size &size = shape[axis];
    if (!node.require({Condition::AtMost, -1, size,
                       "a size must be at least {}, not {}"}))
      return false;
    isInferred.push_back(node.abbreviate(isLess(size, 0)));
    inferredAxes = inferredAxes + isInferred.back();
    size = node.abbreviate(Size::max(size, 0) + isInferred.back());
  }
  Size known = product(shape);
  if (!node.require({Condition::AtMost, inferredAxes, 1,
                     "{} sizes are -1, but only {} may be"}) ||
      !node.require(
          {Condition::AtMost, inferredAxes, known, "no size fits the -1"}))
    return false;
  Size inferred = node.abbreviate(count.floorDiv(known));
  for (auto [axis, flag] : llvm::zip(doubtful, isInferred))
    shape[axis] = node.abbreviate(shape[axis] + flag * (inferred - 1));
  return true;
}

static Value importReshape(Node &node, Emitter &emit) {
  Shape from = getShape(node.input(0));
  bool allowZero = node.getFlag("allowzero");
  std::optional<Shape> given = node.getSizesInput(1);
  if (!given)
    return {};
  auto refuse = [&](StringRef reason) {
    return emit.refuse("cannot reshape " + toString(from) + " to " +
                       toString(*given) + ": " + reason);
  };

  Shape shape = *given;
  std::optional<size_t> inferred;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size == 0 && !allowZero) {
      if (axis >= from.size())
        return refuse("a 0 copies a size that the input lacks");
      size = from[axis];
    } else if (size == -1 && !inferred) {
      inferred = axis;
    } else if (size.isAtMost(-1)) {
      return refuse("only one size may be negative, and only -1");
    } else if (!allowZero && !resolveZero(node, from, axis, size)) {
      return {};
    }
  }
  Size count = product(from);
  if (!inferred && product(shape) == count)
    return emit.reshape(node.input(0), shape);

  SmallVector<size_t> doubtful;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size.isConstant() || llvm::is_contained(from, size))
      continue;
    bool isFromData = node.hasReadData() && node.getSymbols().isFromData(size);
    bool mayBeInferred = !inferred && !Size(0).isAtMost(size);
    if (mayBeInferred)
      doubtful.push_back(axis);
    else if (isFromData)
      size = node.abbreviate(size);
  }
  if (!doubtful.empty() && !inferAtRunTime(node, shape, doubtful, count))
    return {};
  if (inferred) {
    shape[*inferred] = 1;
    Size known = product(shape);
    shape[*inferred] = count.floorDiv(known);
    if (known == 0 ||
        (count.isConstant() && known.isConstant() && product(shape) != count))
      return refuse("no size fits the -1");
  }
  return emit.reshape(node.input(0), shape);
}

static Value importFlatten(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  std::optional<int64_t> axis = node.getInt("axis").value_or(1);
  if (axis != std::ssize(shape))
    axis = node.resolveAxis(*axis, shape.size());
  if (!axis)
    return {};
  return emit.reshape(node.input(0),
                      {product(ArrayRef(shape).take_front(*axis)),
                       product(ArrayRef(shape).drop_front(*axis))});
}

static Value importSqueeze(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  std::optional<Integers> axes = node.getIntsOperand("axes", 1, 13);
  if (axes)
    axes = node.resolveAxes(*axes, shape.size());
  if (!axes)
    return {};
  for (int64_t axis : *axes)
    if (shape[axis].isConstant() && shape[axis] != 1)
      return emit.refuse("axis " + Twine(axis) + " of " + toString(shape) +
                         " does not have size 1");
  if (!axes->empty())
    return emit.squeeze(node.input(0), *axes);

  for (auto [axis, size] : llvm::enumerate(shape)) {
    std::optional<bool> isOne = size == 1;
    if (!size.isConstant() && !Size(2).isAtMost(size)) {
      std::string subject = "it names no axes, and axis " +
                            std::to_string(axis) + " of " + toString(shape);
      Question question(node, axis, buildIsOne(emit, size),
                        subject + " has size 1",
                        subject + " does not have size 1");
      if (!(isOne = question.recall(node, emit))) {
        question.ask(node);
        return {};
      }
    }
    if (*isOne)
      axes->push_back(static_cast<int64_t>(axis));
  }
  return emit.squeeze(node.input(0), *axes);
}

static Value importUnsqueeze(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  std::optional<Integers> axes = node.getIntsOperand("axes", 1, 13);
  if (axes)
    axes = node.resolveAxes(*axes, shape.size() + axes->size());
  if (!axes)
    return {};
  if (axes->empty() && !node.input(1))
    return emit.refuse("'axes' is missing");
  llvm::sort(*axes);
  for (int64_t axis : *axes)
    shape.insert(shape.begin() + axis, 1);
  return emit.reshape(node.input(0), shape);
}

static Value importTranspose(Node &node, Emitter &emit) {
  auto reversed = llvm::to_vector_of<int64_t>(
      llvm::reverse(llvm::seq<int64_t>(getRank(node.input(0)))));
  return emit.transpose(node.input(0), node.getInts("perm").value_or(reversed));
}

static Value importExpand(Node &node, Emitter &emit) {
  Shape from = getShape(node.input(0));
  std::optional<Shape> given = node.getSizesInput(1);
  // Multiplied out, n differences would have 2^n terms.
  if (given && node.hasReadData())
    for (Size &size : *given)
      size = node.abbreviate(size);
  std::optional<Shape> shape = given ? emit.unify({from, *given}) : given;
  if (!shape)
    return {};
  given->insert(given->begin(), shape->size() - given->size(), 1);
  for (auto [size, wanted] : llvm::zip(*shape, *given))
    if (!node.require({Condition::EqualOrOne, wanted, size,
                       "cannot expand to a size of {} from one of {}"}))
      return {};
  return emit.broadcast(node.input(0), *shape);
}

/// Broadcasts along a new axis in front of each one that repeats.
static Value importTile(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  std::optional<Shape> repeats = node.getSizesInput(1);
  if (!repeats)
    return {};
  if (repeats->size() != shape.size())
    return emit.refuse("the repeats " + toString(*repeats) +
                       " need one number for each axis of " + toString(shape));
  Shape spread, repeated, merged;
  for (auto [size, count] : llvm::zip(shape, *repeats)) {
    if (count != 1) {
      spread.push_back(1);
      repeated.push_back(count);
    }
    spread.push_back(size);
    repeated.push_back(size);
    merged.push_back(size * count);
  }
  return emit.reshape(
      emit.broadcast(emit.reshape(node.input(0), spread), repeated), merged);
}

template <bool toSpace>
static Value importBlockShuffle(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  Size block = node.getInt("blocksize").value_or(0);
  bool blockFirst = node.getChoice("mode", {"DCR", "CRD"}) == "DCR";
  if (shape.size() != 4 || block.isAtMost(0))
    return emit.refuse("it needs four axes and a positive 'blocksize', not " +
                       toString(shape) + " and " + block.str());
  Size area = block * block;
  Size depth = toSpace ? shape[1].floorDiv(area) : shape[1];
  Size height = toSpace ? shape[2] : shape[2].floorDiv(block);
  Size width = toSpace ? shape[3] : shape[3].floorDiv(block);

  Shape deep = blockFirst ? Shape{shape[0], block, block, depth, height, width}
                          : Shape{shape[0], depth, block, block, height, width};
  Integers spread =
      blockFirst ? Integers{0, 3, 4, 1, 5, 2} : Integers{0, 1, 4, 2, 5, 3};
  if (toSpace)
    return emit.reshape(
        emit.transpose(emit.reshape(node.input(0), deep), spread),
        {shape[0], depth, height * block, width * block});
  Value wide = emit.reshape(node.input(0), applyPermutation(deep, spread));
  return emit.reshape(emit.transpose(wide, invertPermutationVector(spread)),
                      {shape[0], depth * area, height, width});
}

ArrayRef<OpImporter> getReshapeOps() {
  static constexpr OpImporter ops[] = {
      {"DepthToSpace", 1, 1, Takes::Anything, importBlockShuffle<true>},
      {"Expand", 2, 2, Takes::Anything, importExpand},
      {"Flatten", 1, 1, Takes::Anything, importFlatten},
      {"Reshape", 2, 2, Takes::Anything, importReshape},
      {"SpaceToDepth", 1, 1, Takes::Anything, importBlockShuffle<false>},
      {"Squeeze", 1, 2, Takes::Anything, importSqueeze},
      {"Tile", 2, 2, Takes::Anything, importTile},
      {"Transpose", 1, 1, Takes::Anything, importTranspose},
      {"Unsqueeze", 1, 2, Takes::Anything, importUnsqueeze},
  };
  return ops;
}

} // namespace rabbet::onnx
