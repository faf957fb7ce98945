#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

RankedTensorType ConstantOp::inferType(SizeConditions &) {
  auto type = dyn_cast<RankedTensorType>(getValue().getType());
  if (!type ||
      !isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(getValue()))
    return refuse(*this, "the value must be a dense tensor or a resource");
  return type;
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

RankedTensorType SizesOp::inferType(SizeConditions &) {
  if (product(getShape(getType())) != std::ssize(getValues()))
    return refuse(*this, "needs one size for each element");
  return getType();
}

RankedTensorType IotaOp::inferType(SizeConditions &) {
  if (!checkAxes(*this, getAxisAttr().getInt(), getType().getRank()))
    return {};
  return getType();
}
