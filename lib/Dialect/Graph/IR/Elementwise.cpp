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

RankedTensorType BitcastOp::inferType(SizeConditions &) {
  Type from = getInput().getType().getElementType();
  Type to = getType().getElementType();
  if (from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth())
    return refuse(*this, "cannot read " + Twine(from.getIntOrFloatBitWidth()) +
                             " bits as a type of " +
                             Twine(to.getIntOrFloatBitWidth()));
  return getTensorType(getShape(getInput()), to);
}
