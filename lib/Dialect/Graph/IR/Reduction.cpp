#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

RankedTensorType ReduceOp::inferType(SizeConditions &) {
  Shape shape = getShape(getInput());
  if (!checkAxes(*this, getAxes(), std::ssize(shape)))
    return {};
  for (int64_t axis : getAxes())
    shape[axis] = 1;
  return getTensorType(shape, getInput().getType().getElementType());
}

RankedTensorType SoftmaxOp::inferType(SizeConditions &) {
  RankedTensorType type = getInput().getType();
  return checkAxes(*this, getAxisAttr().getInt(), type.getRank()) ? type
                                                                  : nullptr;
}

RankedTensorType NormOp::inferType(SizeConditions &) {
  RankedTensorType type = getInput().getType();
  return checkAxes(*this, getAxes(), type.getRank()) ? type : nullptr;
}
