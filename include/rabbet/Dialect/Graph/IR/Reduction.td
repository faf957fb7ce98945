#ifndef RABBET_DIALECT_GRAPH_IR_REDUCTION_TD
#define RABBET_DIALECT_GRAPH_IR_REDUCTION_TD

include "rabbet/Dialect/Graph/IR/GraphBase.td"

def Graph_Reduction : Graph_Enum<"Reduction", "how elements combine", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Mean", 1, "mean">,
  I32EnumAttrCase<"Product", 2, "product">, I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"Max", 4, "max">
]>;

def Graph_ReduceOp
    : Graph_Op<"reduce", Graph_Fusion<"Anchor">,
               FollowsPrecisionIf<[{ getReduction() == Reduction::Min ||
                                     getReduction() == Reduction::Max }]>,
               [Graph_FollowsLayout]> {
  let summary = "Elements combined along axes";
  let description = [{
    The axes are in rising order, and stay in the result with size 1.

    ```mlir
    %y = graph.reduce %x mean [1] : tensor<2x6xf32> -> tensor<2x1xf32>
    ```
  }];
  let arguments = (ins Graph_NumberTensor:$input, Graph_Reduction:$reduction,
                       DenseI64ArrayAttr:$axes);
  let attributeFormat = "$reduction $axes";
}

def Graph_SoftmaxOp
    : Graph_Op<"softmax", Graph_Fusion<"Anchor", "OperandUse::Repeated">,
               KeepsPrecision, [Graph_FollowsLayout]> {
  let summary = "Softmax along an axis, or its logarithm";
  let description = [{
    ```mlir
    %y = graph.softmax %x axis 1 : tensor<2x6xf32> -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graph_FloatTensor:$input, I64Attr:$axis, UnitAttr:$log);
  let attributeFormat = "`axis` $axis (`log` $log^)?";
}

def Graph_NormOp
    : Graph_Op<"norm", Graph_Fusion<"Anchor", "OperandUse::Repeated">,
               KeepsPrecision, [Graph_FollowsLayout]> {
  let summary = "Layer or RMS normalisation, without scale and bias";
  let description = [{
    Gives `d / sqrt(mean(d * d) + epsilon)` over the axes, which are in rising
    order. `d` is the input, less its mean if `centered`.

    ```mlir
    %y = graph.norm %x axes [1] epsilon 1.0e-5 centered : tensor<2x6xf32> -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graph_FloatTensor:$input, DenseI64ArrayAttr:$axes,
                       F32Attr:$epsilon, UnitAttr:$centered);
  let attributeFormat =
      "`axes` $axes `epsilon` $epsilon (`centered` $centered^)?";
}

#endif // RABBET_DIALECT_GRAPH_IR_REDUCTION_TD
