#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

RankedTensorType CompareOp::inferType(SizeConditions &) {
  RankedTensorType type = inferElementwiseType(*this, getOperands());
  return type ? getTensorType(getShape(type), IntegerType::get(getContext(), 1))
              : type;
}

RankedTensorType SelectOp::inferType(SizeConditions &) {
  return inferElementwiseType(*this, getOperands().drop_front());
}

RankedTensorType CastOp::inferType(SizeConditions &) {
  return getTensorType(getShape(getInput()), getType().getElementType());
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}
