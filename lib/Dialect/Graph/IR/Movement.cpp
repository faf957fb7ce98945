#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

/// The input of an op that changes nothing if it keeps the type.
template <typename Op>
static OpFoldResult foldIfTypeIsKept(Op op) {
  return op.getInput().getType() == op.getType() ? op.getInput() : Value();
}

template <typename Op>
static RankedTensorType withShape(Op op, ArrayRef<Size> shape) {
  return getTensorType(shape, op.getInput().getType().getElementType());
}

RankedTensorType ReshapeOp::inferType(SizeConditions &conditions) {
  Shape from = getShape(getInput());
  Shape to = getShape(getType());
  if (product(from) != product(to) &&
      !conditions.equal(product(from), product(to),
                        "cannot reshape " + toString(from) +
                            " ({} elements) to " + toString(to) +
                            " ({} elements)"))
    return {};
  return withShape(*this, to);
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  auto dense = dyn_cast_if_present<DenseElementsAttr>(adaptor.getInput());
  if (dense && getType().hasStaticShape())
    return dense.reshape(getType());
  return foldIfTypeIsKept(*this);
}

LogicalResult ReshapeOp::canonicalize(ReshapeOp outer,
                                      PatternRewriter &rewriter) {
  auto inner = outer.getInput().getDefiningOp<ReshapeOp>();
  if (!inner)
    return rewriter.notifyMatchFailure(outer, "input is not a reshape");
  if (product(getShape(inner.getInput())) != product(getShape(inner)))
    return rewriter.notifyMatchFailure(outer, "input is checked at run time");
  rewriter.modifyOpInPlace(outer, [&] {
    outer->setLoc(rewriter.getFusedLoc({outer.getLoc(), inner.getLoc()}));
    outer.getInputMutable().assign(inner.getInput());
  });
  return success();
}

RankedTensorType TransposeOp::inferType(SizeConditions &) {
  Shape shape = getShape(getInput());
  if (!std::ranges::is_permutation(
          getPermutation(),
          llvm::to_vector(llvm::seq<int64_t>(std::ssize(shape)))))
    return refuse(*this, "needs a permutation of the " + Twine(shape.size()) +
                             " axes of " + toString(shape));
  return withShape(*this, applyPermutation(ArrayRef(shape), getPermutation()));
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  return isIdentityPermutation(getPermutation()) ? getInput() : Value();
}

LogicalResult TransposeOp::canonicalize(TransposeOp outer,
                                        PatternRewriter &rewriter) {
  if (auto inner = outer.getInput().getDefiningOp<TransposeOp>()) {
    rewriter.modifyOpInPlace(outer, [&] {
      outer->setLoc(rewriter.getFusedLoc({outer.getLoc(), inner.getLoc()}));
      outer.getInputMutable().assign(inner.getInput());
      outer.setPermutation(
          applyPermutation(inner.getPermutation(), outer.getPermutation()));
    });
    return success();
  }
  auto moved =
      llvm::filter_to_vector(outer.getPermutation(), [&](int64_t axis) {
        return outer.getInput().getType().getDimSize(axis) != 1;
      });
  if (!llvm::is_sorted(moved))
    return rewriter.notifyMatchFailure(outer, "the elements' order changes");
  rewriter.replaceOpWithNewOp<ReshapeOp>(outer, outer.getType(),
                                         outer.getInput());
  return success();
}

RankedTensorType BroadcastOp::inferType(SizeConditions &conditions) {
  Shape from = getShape(getInput());
  Shape to = getShape(getType());
  std::string message =
      "cannot broadcast " + toString(from) + " to " + toString(to);
  if (!from.empty() && from.size() != to.size())
    return refuse(*this, message + ": the ranks differ");
  for (auto [size, wanted] : llvm::zip(from, to))
    if (!conditions.equalOrOne(size, wanted,
                               message + ": size {} is neither 1 nor {}"))
      return {};
  return withShape(*this, to);
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldIfTypeIsKept(*this); }

RankedTensorType SliceOp::inferType(SizeConditions &conditions) {
  Shape shape = getShape(getInput());
  if (getStarts().size() != shape.size() || getSizes().size() != shape.size() ||
      getSteps().size() != shape.size() || llvm::is_contained(getSteps(), 0))
    return refuse(*this, "needs a start, a size and a nonzero step for each "
                         "axis of " +
                             toString(shape));
  for (auto [extent, start, size, step] :
       llvm::zip(shape, getStarts(), getSizes(), getSteps())) {
    Size last = start + (size - 1) * step;
    if (!conditions.atMost(0, step > 0 ? start : last,
                           "the slice must start from {}, not {}") ||
        !conditions.atMost((step > 0 ? last : start) + 1, extent,
                           "the slice needs {} elements, but there are {}"))
      return {};
  }
  return withShape(*this, getSizes());
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  if (llvm::count(getSteps(), 1) != std::ssize(getSteps()) ||
      llvm::count(getStarts(), 0) != std::ssize(getStarts()))
    return {};
  return foldIfTypeIsKept(*this);
}

RankedTensorType ConcatOp::inferType(SizeConditions &conditions) {
  if (getInputs().empty())
    return refuse(*this, "needs at least one input");
  Shape shape = getShape(getInputs().front());
  if (!checkSameElementType(*this, getInputs()) ||
      !checkAxes(*this, getAxisAttr().getInt(), std::ssize(shape)))
    return {};
  for (Value input : getInputs().drop_front()) {
    Shape next = getShape(input);
    if (next.size() != shape.size())
      return refuse(*this, "cannot join tensors of rank " +
                               Twine(shape.size()) + " and " +
                               Twine(next.size()));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == getAxis())
        shape[axis] = shape[axis] + next[axis];
      else if (!conditions.equal(shape[axis], next[axis],
                                 "cannot join tensors of sizes {} and {} along "
                                 "axis " +
                                     Twine(axis)))
        return {};
    }
  }
  return getTensorType(shape, getElementTypeOrSelf(getInputs().front()));
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 ? getInputs().front() : Value();
}

RankedTensorType PadOp::inferType(SizeConditions &conditions) {
  Shape shape = getShape(getInput());
  if (!checkSameElementType(*this, getOperands()))
    return {};
  if (getLow().size() != shape.size() || getHigh().size() != shape.size() ||
      getValue().getType().getRank() != 0)
    return refuse(*this, "needs a scalar, and two pads for each axis of " +
                             toString(shape));
  for (auto [size, low, high] : llvm::zip(shape, getLow(), getHigh())) {
    if (!conditions.atMost(0, Size::min(low, high),
                           "a pad must be at least {}, not {}"))
      return {};
    if (getMode() != PadMode::Constant && low + high != 0 &&
        !conditions.atMost(1, size,
                           "this mode needs {} element to copy, but has {}"))
      return {};
    size = size + low + high;
  }
  return withShape(*this, shape);
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  if (llvm::count(getLow(), 0) != std::ssize(getLow()))
    return {};
  return foldIfTypeIsKept(*this);
}
