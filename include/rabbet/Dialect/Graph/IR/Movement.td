#ifndef RABBET_DIALECT_GRAPH_IR_MOVEMENT_TD
#define RABBET_DIALECT_GRAPH_IR_MOVEMENT_TD

include "rabbet/Dialect/Graph/IR/GraphBase.td"
include "rabbet/Dialect/Graph/IR/Reduction.td"

def Graph_ReshapeOp
    : Graph_Op<"reshape", Graph_Fusion<"Reshape">, FollowsNeighbours,
               [Graph_FollowsLayout]> {
  let summary = "The same elements, in row-major order, in another shape";
  let description = [{
    ```mlir
    %y = graph.reshape %x : tensor<2x6xf32> -> tensor<3x4xf32>
    ```
  }];
  let arguments = (ins Graph_Tensor:$input);
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Graph_TransposeOp
    : Graph_Op<"transpose", Graph_Fusion<"Permutation">, FollowsNeighbours,
               [Graph_FollowsLayout]> {
  let summary = "Permuted axes";
  let description = [{
    Axis `i` of the result is axis `permutation[i]` of the input.

    ```mlir
    %y = graph.transpose %x [1, 0] : tensor<2x6xf32> -> tensor<6x2xf32>
    ```
  }];
  let arguments = (ins Graph_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let attributeFormat = "` ` `` $permutation";
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Graph_BroadcastOp
    : Graph_Op<"broadcast", Graph_Fusion<"View">, FollowsNeighbours,
               [Graph_FollowsLayout]> {
  let summary = "Axes of size 1, repeated";
  let description = [{
    The input is a scalar or has the result's rank. A symbolic size may turn out
    to be the result's or to be 1.

    ```mlir
    %y = graph.broadcast %x : tensor<1x6xf32> -> tensor<4x6xf32>
    ```
  }];
  let arguments = (ins Graph_Tensor:$input);
  let hasFolder = 1;
}

def Graph_SliceOp
    : Graph_Op<"slice", Graph_Fusion<"View">, FollowsNeighbours,
               [Graph_FollowsLayout]> {
  let summary = "Evenly spaced elements";
  let description = [{
    Along each axis, takes `sizes` elements from `starts` on, `steps` apart. A
    step may be negative. Nothing is clamped.

    ```mlir
    %y = graph.slice %x starts [0, 5] sizes [2, 3] steps [1, -2] : tensor<2x6xf32> -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_SizesAttr:$starts,
                       Graph_SizesAttr:$sizes, DenseI64ArrayAttr:$steps);
  let attributeFormat = [{
    `starts` custom<SizeList>($starts) `sizes` custom<SizeList>($sizes)
    `steps` $steps
  }];
  let hasFolder = 1;
}

def Graph_ConcatOp
    : Graph_Op<"concat", Graph_Fusion<"Anchor">, FollowsNeighbours,
               [Graph_FollowsLayout]> {
  let summary = "Tensors joined along an axis";
  let description = [{
    ```mlir
    %y = graph.concat %a, %b axis 0 : tensor<2xf32>, tensor<3xf32> -> tensor<5xf32>
    ```
  }];
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, I64Attr:$axis);
  let attributeFormat = "`axis` $axis";
  let hasFolder = 1;
}

def Graph_PadMode : Graph_Enum<"PadMode", "what fills the border", [
  I32EnumAttrCase<"Constant", 0, "constant">, I32EnumAttrCase<"Edge", 1, "edge">,
  I32EnumAttrCase<"Reflect", 2, "reflect">, I32EnumAttrCase<"Wrap", 3, "wrap">
]>;

def Graph_PadOp : Graph_Op<"pad", Graph_Fusion<"Lookup",
    "index == 0 ? OperandUse::Once : OperandUse::Repeated">,
    FollowsNeighbours, [Graph_FollowsLayout]> {
  let summary = "A border around a tensor";
  let description = [{
    The scalar `value` fills the border in `constant` mode; the other modes
    ignore it. `reflect` does not repeat the edge. Pads are not negative.

    ```mlir
    %y = graph.pad %x, %zero constant low [1] high [2] : tensor<4xf32>, tensor<f32> -> tensor<7xf32>
    ```
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$value,
                       Graph_PadMode:$mode, Graph_SizesAttr:$low,
                       Graph_SizesAttr:$high);
  let attributeFormat =
      "$mode `low` custom<SizeList>($low) `high` custom<SizeList>($high)";
  let hasFolder = 1;
}

class Graph_GatherBase<string mnemonic, string summaryText, string example,
                       list<Trait> traits = []>
    : Graph_Op<mnemonic, Graph_Fusion<"Lookup", "OperandUse::Repeated">,
               Graph_Precision<"PrecisionRule::LowIfTable">, traits> {
  let summary = summaryText;
  let description = "A negative index counts from the end, and one out of " #
      "range is an error at run time.\n\n```mlir\n%y = graph." # mnemonic #
      " %x, %i " # example # "\n```";
  let arguments = (ins Graph_Tensor:$input, Graph_IndexTensor:$indices,
                       I64Attr:$axis);
  let attributeFormat = "`axis` $axis";
}

def Graph_GatherOp : Graph_GatherBase<"gather",
    "Slices chosen along an axis, which the indices' axes replace",
    "axis 0 : tensor<9x4xf32>, tensor<2x3xi64> -> tensor<2x3x4xf32>",
    [Graph_FollowsLayout]>;

def Graph_GatherElementsOp : Graph_GatherBase<"gather_elements",
    "For each index, the element at its position but for one axis",
    "axis 1 : tensor<2x9xf32>, tensor<2x3xi64> -> tensor<2x3xf32>">;

def Graph_GatherNDOp : Graph_GatherBase<"gather_nd",
    "Slices chosen by tuples of indices, from an axis on; those before it are shared",
    "axis 0 : tensor<9x9x4xf32>, tensor<3x2xi64> -> tensor<3x4xf32>">;

class Graph_ScatterBase<string mnemonic, string summaryText, string example,
                        dag more = (ins)>
    : Graph_Op<mnemonic, Graph_Fusion<"Anchor",
                   "index == 1 ? OperandUse::Repeated : OperandUse::Once">,
               KeepsPrecision, [Graph_RevisitsResult]> {
  let summary = summaryText;
  let description = "In order, each update replaces its element of the " #
      "input, or is combined with it `by` a reduction. A negative index " #
      "counts from the end, and one out of range is an error at run time." #
      "\n\n```mlir\n%y = graph." # mnemonic # " %x, %i, %u " # example # "\n```";
  let arguments = !con((ins Graph_Tensor:$input, Graph_IndexTensor:$indices,
                            Graph_Tensor:$updates), more,
                       (ins OptionalAttr<Graph_Reduction>:$reduction));
  let attributeFormat = !if(!empty(more), "", "`axis` $axis ") #
      "(`by` $reduction^)?";
}

def Graph_ScatterElementsOp : Graph_ScatterBase<"scatter_elements",
    "A copy with updates where `gather_elements` would read",
    "axis 1 by sum : tensor<2x9xf32>, tensor<2x3xi64>, tensor<2x3xf32> -> tensor<2x9xf32>",
    (ins I64Attr:$axis)>;

def Graph_ScatterNDOp : Graph_ScatterBase<"scatter_nd",
    "A copy with updates where `gather_nd` would read",
    ": tensor<9x9x4xf32>, tensor<3x2xi64>, tensor<3x4xf32> -> tensor<9x9x4xf32>">;

#endif // RABBET_DIALECT_GRAPH_IR_MOVEMENT_TD
