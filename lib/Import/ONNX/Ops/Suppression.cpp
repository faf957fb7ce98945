// Non-maximum suppression. The candidates of every batch and class are sorted
// once. Each trip of a loop then takes the best that is left of each, and
// strikes out those that overlap it.

#include "../ControlFlow.h"
#include "../Symbols.h"
#include "Selection.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

namespace {
/// Boxes along one axis of the image, as `[batch, class, candidate]`.
struct Span {
  Value low, high;
};
using Boxes = std::array<Span, 2>;
} // namespace

static constexpr int64_t candidateAxis = 2;

/// `boxes` is `[batch, class, candidate, 4]`.
static Boxes getSpans(Emitter &emit, Value boxes, bool isCentred) {
  auto getSpan = [&](int64_t axis) -> Span {
    Value first = emit.squeeze(emit.slice(boxes, 3, axis, 1), 3);
    Value second = emit.squeeze(emit.slice(boxes, 3, axis + 2, 1), 3);
    if (!isCentred)
      return {emit.min(first, second), emit.max(first, second)};
    Value half = emit.div(second, 2);
    return {emit.sub(first, half), emit.add(first, half)};
  };
  return {getSpan(0), getSpan(1)};
}

/// Whether the intersection over the union exceeds `threshold`.
static Value overlap(Emitter &emit, const Boxes &lhs, const Boxes &rhs,
                     Value threshold) {
  auto getArea = [&](const Boxes &boxes) {
    auto getLength = [&](const Span &span) {
      return emit.max(emit.sub(span.high, span.low), 0);
    };
    Value height = getLength(boxes[0]);
    return emit.mul(height, getLength(boxes[1]));
  };
  Boxes common;
  for (auto [span, left, right] : llvm::zip(common, lhs, rhs))
    span = {emit.max(left.low, right.low), emit.min(left.high, right.high)};
  Value shared = getArea(common), own = getArea(lhs);
  Value whole = emit.sub(emit.add(own, getArea(rhs)), shared);
  return emit.compare(Comparison::Greater, emit.div(shared, whole), threshold);
}

/// The candidate that each trip chose, as `[trip, batch, class, 1]`. Where none
/// was left, it is their count.
static Value chooseGreedily(Node &node, Emitter &emit, const Boxes &boxes,
                            Value isCandidate, const Size &limit,
                            Value threshold) {
  Size count = getShape(isCandidate)[candidateAxis];
  Value none = emit.sizes(count, {});
  Value ranks = emit.iota(count, candidateAxis, 3);
  auto findBest = [&](Value isLeft) {
    Value best = emit.reduce(emit.select(isLeft, ranks, none), Reduction::Min,
                             candidateAxis);
    return emit.min(best, none);
  };
  auto isAnyLeft = [&](Value best) {
    return emit.compare(Comparison::Less,
                        emit.reduce(best, Reduction::Min, {0, 1}), none);
  };
  auto step = [&](const Size &, ValueRange carried) {
    Value isLeft = carried[0], best = carried[1];
    Value inRange = emit.min(best, emit.sizes(count - 1, {}));
    Boxes chosen = boxes;
    for (Span &span : chosen)
      for (Value *side : {&span.low, &span.high})
        *side = emit.build<GatherElementsOp>(*side, inRange, candidateAxis);
    Value isClear = emit.unary<NotOp>(overlap(emit, boxes, chosen, threshold));
    isLeft = emit.binary<AndOp>(isLeft, isClear);
    isLeft = emit.binary<AndOp>(isLeft,
                                emit.compare(Comparison::Greater, ranks, best));
    Value next = findBest(isLeft);
    return LoopStep{isAnyLeft(next), {isLeft, next}, {best}};
  };
  Value first = findBest(isCandidate);
  std::optional<Tensors> results = buildLoop(
      node, emit, {limit, isAnyLeft(first), {isCandidate, first}}, step);
  return results ? results->back() : Value();
}

static bool checkShapes(Node &node, Emitter &emit, const Shape &boxes,
                        const Shape &scores) {
  if (boxes.size() != 3 || scores.size() != 3)
    return static_cast<bool>(
        emit.refuse("it takes boxes [batch, box, 4] and scores [batch, class, "
                    "box], not " +
                    toString(boxes) + " and " + toString(scores)));
  constexpr auto equal = SizeCondition::Relation::Equal;
  return node.require({equal, boxes[2], 4, "a box has {} numbers, not {}"}) &&
         node.require({equal, boxes[0], scores[0],
                       "the boxes have {} batches, but the scores {}"}) &&
         node.require({equal, boxes[1], scores[2],
                       "there are {} boxes, but scores for {}"});
}

static Value importNonMaxSuppression(Node &node, Emitter &emit) {
  Value boxes = emit.widen(node.input(0));
  Value scores = emit.castLike(node.input(1), boxes);
  bool isCentred = node.getFlag("center_point_box");
  Shape shape = getShape(scores);
  std::optional<Shape> limit = node.input(2) ? node.getSizesInput(2) : Shape{0};
  if (!limit || !checkShapes(node, emit, getShape(boxes), shape))
    return {};
  if (limit->size() != 1)
    return emit.refuse("it takes one largest number of boxes, not " +
                       toString(*limit));
  auto getThreshold = [&](size_t index, double otherwise) {
    return node.input(index)
               ? emit.castLike(emit.reshape(node.input(index), {}), boxes)
               : emit.scalar(getElementType(boxes), otherwise);
  };

  // Only the scores that pass are sorted. A NaN never does.
  Value passes = emit.compare(node.input(4) ? Comparison::Greater
                                            : Comparison::GreaterEqual,
                              scores, getThreshold(4, -INFINITY));
  Value counts = emit.reduce(emit.cast(passes, emit.getBuilder().getI64Type()),
                             Reduction::Sum, candidateAxis);
  Value most = emit.max(emit.reduce(counts, Reduction::Max, {0, 1}), 0);
  if (!most)
    return {};
  Size count = node.getSymbols().readCount(node.getLoc(), most);
  Value order = argsort(node, emit, emit.select(passes, scores, -INFINITY),
                        candidateAxis, count, /*descending=*/true);
  Value sorted = emit.build<GatherNDOp>(
      emit.reshape(boxes, {shape[0], shape[2], 4}),
      emit.reshape(order, {shape[0], shape[1], count, 1}), 1);
  Value isCandidate = emit.compare(Comparison::Less,
                                   emit.iota(count, candidateAxis, 3), counts);
  if (!sorted || !isCandidate)
    return {};

  Value chosen =
      chooseGreedily(node, emit, getSpans(emit, sorted, isCentred), isCandidate,
                     limit->front(), getThreshold(3, 0));
  chosen = emit.transpose(emit.squeeze(chosen, 3), {1, 2, 0});
  Value offsets =
      findTrue(node, emit,
               emit.compare(Comparison::Less, chosen, emit.sizes(count, {})));
  if (!offsets)
    return {};
  offsets = emit.reshape(offsets, {getShape(offsets).front(), 1});
  SmallVector<Value> columns = unravel(emit, offsets, getShape(chosen));
  auto lookUp = [&](Value table) {
    return emit.reshape(
        emit.build<GatherNDOp>(table, emit.build<ConcatOp>(columns, 1), 0),
        getShape(offsets));
  };
  columns.back() = lookUp(chosen);
  columns.back() = lookUp(order);
  return emit.build<ConcatOp>(columns, 1);
}

ArrayRef<OpImporter> getSuppressionOps() {
  static constexpr OpImporter ops[] = {
      {"NonMaxSuppression", 2, 5, Takes::Floats, importNonMaxSuppression},
  };
  return ops;
}

} // namespace rabbet::onnx
