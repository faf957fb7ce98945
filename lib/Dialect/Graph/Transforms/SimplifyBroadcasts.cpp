// Repeats elements as late as possible, so that less is computed, constants
// stay small, and a constant whose elements are all equal is a scalar.

#include "Simplify.h"

using namespace mlir;
using namespace rabbet::graph;

/// A broadcast that elementwise ops could do too: one with nothing to decide
/// or to check at run time.
static BroadcastOp getPlainBroadcast(Value value) {
  auto op = value.getDefiningOp<BroadcastOp>();
  if (!op)
    return {};
  Shape shape = getShape(value);
  return broadcastShapes({shape, getShape(op.getInput())}) == shape ? op
                                                                    : nullptr;
}

static bool isRepeatedLiteral(Value value) {
  return getSplatValue(value) && cast<ShapedType>(value.getType()).getRank();
}

static Value buildElementOf(OpBuilder &builder, Value splat) {
  TypedAttr element = getSplatValue(splat);
  auto type = RankedTensorType::get({}, element.getType());
  return ConstantOp::create(builder, splat.getLoc(), type,
                            DenseElementsAttr::get(type, Attribute(element)));
}

static LogicalResult sinkBroadcasts(FusionOpInterface op,
                                    PatternRewriter &rewriter) {
  auto isRepeated = [](Value value) {
    return getPlainBroadcast(value) || isRepeatedLiteral(value);
  };
  if (op.getFusionKind() != FusionKind::Elementwise ||
      llvm::none_of(op->getOperands(), isRepeated))
    return rewriter.notifyMatchFailure(op, "reads no repeated elements");

  SmallVector<Location> locations = {op.getLoc()};
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands) {
    if (BroadcastOp broadcast = getPlainBroadcast(operand)) {
      locations.push_back(broadcast.getLoc());
      operand = broadcast.getInput();
    } else if (isRepeatedLiteral(operand)) {
      operand = buildElementOf(rewriter, operand);
    }
  }
  Operation *smaller = op->clone();
  smaller->setOperands(operands);
  smaller->setLoc(rewriter.getFusedLoc(locations));
  // Operands that broadcast to one shape also broadcast with each other.
  (void)refreshType(smaller);
  rewriter.insert(smaller);
  rewriter.replaceOp(op, buildAs<BroadcastOp>(rewriter, op.getLoc(),
                                              op->getResult(0).getType(),
                                              smaller->getResult(0)));
  return success();
}

static LogicalResult composeBroadcasts(BroadcastOp outer,
                                       PatternRewriter &rewriter) {
  BroadcastOp inner = getPlainBroadcast(outer.getInput());
  if (!inner || !getPlainBroadcast(outer))
    return rewriter.notifyMatchFailure(outer, "not two plain broadcasts");
  rewriter.replaceOp(
      outer, buildAs<BroadcastOp>(rewriter,
                                  getLocationBetween(inner.getInput(), outer),
                                  outer.getType(), inner.getInput()));
  return success();
}

/// Moving equal elements about changes only the shape.
static LogicalResult skipMovingEqualElements(FusionOpInterface op,
                                             PatternRewriter &rewriter) {
  if (!llvm::is_contained(
          {FusionKind::Reshape, FusionKind::Permutation, FusionKind::View},
          op.getFusionKind()))
    return rewriter.notifyMatchFailure(op, "does not just move elements");
  Value input = op->getOperand(0);
  auto broadcast = input.getDefiningOp<BroadcastOp>();
  if (!isRepeatedLiteral(input) &&
      (!broadcast || broadcast.getInput().getType().getRank() != 0))
    return rewriter.notifyMatchFailure(op, "the elements may differ");
  SizeConditions conditions(op);
  cast<ShapeOpInterface>(*op).inferType(conditions);
  if (!conditions.getUnproved().empty())
    return rewriter.notifyMatchFailure(op, "sizes are checked at run time");

  Value element =
      broadcast ? broadcast.getInput() : buildElementOf(rewriter, input);
  Value result = op->getResult(0);
  rewriter.replaceOp(
      op, buildAs<BroadcastOp>(rewriter, getLocationBetween(element, result),
                               result.getType(), element));
  return success();
}

void rabbet::graph::addBroadcastPatterns(Rewrites &rewrites) {
  rewrites.add(sinkBroadcasts);
  rewrites.add(composeBroadcasts);
  rewrites.add(skipMovingEqualElements);
}
