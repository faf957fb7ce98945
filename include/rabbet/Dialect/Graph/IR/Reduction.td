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

def Graph_Cumulation : Graph_Enum<"Cumulation", "how a prefix combines", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Product", 1, "product">,
  I32EnumAttrCase<"LogSumExp", 2, "log_sum_exp">
]>;

def Graph_CumulateOp
    : Graph_Op<"cumulate", Graph_Fusion<"Anchor">, KeepsPrecision> {
  let summary = "Running totals along an axis";
  let description = [{
    Each element combines the input's up to its position, or from there on if
    `reverse`. An `exclusive` total leaves out the element at the position.

    ```mlir
    %y = graph.cumulate %x sum axis 1 exclusive : tensor<2x6xf32> -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Graph_NumberTensor:$input, Graph_Cumulation:$cumulation,
                       I64Attr:$axis, UnitAttr:$exclusive, UnitAttr:$reverse);
  let attributeFormat = [{
    $cumulation `axis` $axis (`exclusive` $exclusive^)? (`reverse` $reverse^)?
  }];
}

def Graph_ArgsortOp
    : Graph_Op<"argsort", Graph_Fusion<"Anchor", "OperandUse::Repeated">,
               KeepsPrecision, [Graph_RevisitsResult]> {
  let summary = "The positions of the first elements in sorted order";
  let description = [{
    The result's size along the axis says how many are wanted. Equal elements
    keep their order, and a NaN counts as larger than any number.

    ```mlir
    %top = graph.argsort %x axis 1 descending : tensor<2x6xf32> -> tensor<2x3xi64>
    ```
  }];
  let arguments = (ins Graph_NumberTensor:$input, I64Attr:$axis,
                       UnitAttr:$descending);
  let attributeFormat = "`axis` $axis (`descending` $descending^)?";
}

#endif // RABBET_DIALECT_GRAPH_IR_REDUCTION_TD
