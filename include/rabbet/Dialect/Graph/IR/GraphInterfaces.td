#ifndef RABBET_DIALECT_GRAPH_IR_GRAPHINTERFACES_TD
#define RABBET_DIALECT_GRAPH_IR_GRAPHINTERFACES_TD

include "mlir/IR/OpBase.td"

def Graph_ShapeOpInterface : OpInterface<"ShapeOpInterface"> {
  let cppNamespace = "::rabbet::graph";
  let description = [{
    An op's one shape function. It infers the result's type when the op is
    built, verifies the op, and says what must be checked at run time.
  }];
  let methods = [
    InterfaceMethod<[{
      Returns the result's type, or emits an error and returns null. What the op
      takes from its result's type, as a reshape does, is only checked.
    }], "::mlir::RankedTensorType", "inferType",
    (ins "::rabbet::graph::SizeConditions &":$conditions)>
  ];
  let verify = "return ::rabbet::graph::verifyByShapeFunction($_op);";
}

def Graph_FusionOpInterface : OpInterface<"FusionOpInterface"> {
  let cppNamespace = "::rabbet::graph";
  let description = "How an op can share a kernel with its neighbours.";
  let methods = [
    InterfaceMethod<"How the result's elements follow from the operands'.",
      "::rabbet::graph::FusionKind", "getFusionKind">,
    InterfaceMethod<"How the op reads an operand.",
      "::rabbet::graph::OperandUse", "getOperandUse", (ins "unsigned":$index)>
  ];
}

#endif // RABBET_DIALECT_GRAPH_IR_GRAPHINTERFACES_TD
