#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;

namespace rabbet::graph {

Value finishOp(OpBuilder &builder, OperationState &state) {
  // A null operand comes from a build that has already reported its error.
  if (llvm::is_contained(state.operands, Value()))
    return {};
  Operation *op = Operation::create(state);
  if (failed(refreshType(op)) || failed(op->getName().verifyInvariants(op))) {
    op->erase();
    return {};
  }
  return builder.insert(op)->getResult(0);
}

Value buildScalar(OpBuilder &builder, Location location, Type elementType,
                  double value) {
  auto type = RankedTensorType::get({}, elementType);
  Attribute element;
  if (isa<FloatType>(elementType))
    element = builder.getFloatAttr(elementType, value);
  else
    element = builder.getIntegerAttr(elementType, static_cast<int64_t>(value));
  return ConstantOp::create(builder, location, type,
                            DenseElementsAttr::get(type, element));
}

Value buildReshape(OpBuilder &builder, Location location, Value input,
                   ArrayRef<Size> shape) {
  if (!input)
    return {};
  Type type = getTensorType(shape, getElementTypeOrSelf(input));
  if (type == input.getType())
    return input;
  return buildAs<ReshapeOp>(builder, location, type, input);
}

TypedAttr getSplatValue(Value tensor) {
  auto constant = tensor.getDefiningOp<ConstantOp>();
  auto dense =
      constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
  if (!dense || dense.empty() || !dense.isSplat())
    return {};
  return cast<TypedAttr>(dense.getSplatValue<Attribute>());
}

} // namespace rabbet::graph
