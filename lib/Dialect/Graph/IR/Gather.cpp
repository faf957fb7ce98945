// Gathers, and the scatters that undo them.

#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

RankedTensorType GatherOp::inferType(SizeConditions &) {
  Shape shape = getShape(getInput());
  if (!checkAxes(*this, getAxisAttr().getInt(), std::ssize(shape)))
    return {};
  Shape indices = getShape(getIndices());
  shape.insert(shape.erase(shape.begin() + getAxis()), indices.begin(),
               indices.end());
  return getTensorType(shape, getInput().getType().getElementType());
}

/// Whether each index has a position in the input, but for the op's axis.
template <typename Op>
static bool checkElementIndices(Op op, SizeConditions &conditions) {
  Shape input = getShape(op.getInput());
  Shape indices = getShape(op.getIndices());
  if (!checkAxes(op, op.getAxisAttr().getInt(), std::ssize(input)))
    return false;
  if (indices.size() != input.size())
    return static_cast<bool>(
        refuse(op, "the indices " + toString(indices) + " and the input " +
                       toString(input) + " differ in rank"));
  for (size_t axis = 0; axis < input.size(); ++axis)
    if (axis != op.getAxis() &&
        !conditions.atMost(indices[axis], input[axis],
                           "the indices have size {} along axis " +
                               Twine(axis) + ", but the input only {}"))
      return false;
  return true;
}

RankedTensorType GatherElementsOp::inferType(SizeConditions &conditions) {
  if (!checkElementIndices(*this, conditions))
    return {};
  return getTensorType(getShape(getIndices()),
                       getInput().getType().getElementType());
}

RankedTensorType GatherNDOp::inferType(SizeConditions &conditions) {
  Shape input = getShape(getInput());
  Shape shape = getShape(getIndices());
  int64_t shared = getAxisAttr().getInt();
  if (!checkAxes(*this, shared, std::ssize(shape)))
    return {};
  std::optional<int64_t> tuple = shape.pop_back_val().getConstant();
  if (!tuple || *tuple < 1 || shared + *tuple > std::ssize(input))
    return refuse(*this, "the last size of the indices " +
                             toString(getShape(getIndices())) +
                             " must be a constant number of the axes of " +
                             toString(input));
  for (int64_t axis = 0; axis < shared; ++axis)
    if (!conditions.equal(shape[axis], input[axis],
                          "the indices have size {} along axis " + Twine(axis) +
                              ", but the input {}"))
      return {};
  shape.append(input.begin() + shared + *tuple, input.end());
  return getTensorType(shape, getInput().getType().getElementType());
}

/// The input's type, if the updates have the shape that is `wanted`.
template <typename Op>
static RankedTensorType checkUpdates(Op op, const Shape &wanted,
                                     SizeConditions &conditions) {
  if (!checkSameElementType(op, {op.getInput(), op.getUpdates()}))
    return {};
  if (op.getReduction() &&
      (op.getReduction() == Reduction::Mean ||
       op.getInput().getType().getElementType().isInteger(1)))
    return refuse(op, "combines numbers, and not by their mean");
  Shape given = getShape(op.getUpdates());
  std::string message = "the updates must have the shape " + toString(wanted) +
                        ", not " + toString(given);
  if (given.size() != wanted.size())
    return refuse(op, message);
  for (auto [size, needed] : llvm::zip(given, wanted))
    if (!conditions.equal(size, needed, message + ": size {} is not {}"))
      return {};
  return op.getInput().getType();
}

RankedTensorType ScatterElementsOp::inferType(SizeConditions &conditions) {
  if (!checkElementIndices(*this, conditions))
    return {};
  return checkUpdates(*this, getShape(getIndices()), conditions);
}

RankedTensorType ScatterNDOp::inferType(SizeConditions &conditions) {
  Shape input = getShape(getInput());
  Shape shape = getShape(getIndices());
  std::optional<int64_t> tuple =
      shape.empty() ? std::nullopt : shape.pop_back_val().getConstant();
  if (!tuple || *tuple > std::ssize(input))
    return refuse(*this, "the last size of the indices " +
                             toString(getShape(getIndices())) +
                             " must be a constant number of the axes of " +
                             toString(input));
  shape.append(input.begin() + *tuple, input.end());
  return checkUpdates(*this, shape, conditions);
}
