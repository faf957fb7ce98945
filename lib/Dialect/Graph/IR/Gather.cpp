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

RankedTensorType GatherElementsOp::inferType(SizeConditions &conditions) {
  Shape input = getShape(getInput());
  Shape indices = getShape(getIndices());
  if (!checkAxes(*this, getAxisAttr().getInt(), std::ssize(input)))
    return {};
  if (indices.size() != input.size())
    return refuse(*this, "the indices " + toString(indices) +
                             " and the input " + toString(input) +
                             " differ in rank");
  for (size_t axis = 0; axis < input.size(); ++axis)
    if (axis != getAxis() &&
        !conditions.atMost(indices[axis], input[axis],
                           "the indices have size {} along axis " +
                               Twine(axis) + ", but the input only {}"))
      return {};
  return getTensorType(indices, getInput().getType().getElementType());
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
