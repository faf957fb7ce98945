#ifndef RABBET_DIALECT_GRAPH_IR_SOURCE_TD
#define RABBET_DIALECT_GRAPH_IR_SOURCE_TD

include "rabbet/Dialect/Graph/IR/GraphBase.td"

def Graph_ConstantOp : Graph_Op<"constant", Graph_Fusion<"Source">,
    KeepsPrecision, [ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A constant tensor";
  let description = [{
    Small values are written in place; weights are resource blobs.

    ```mlir
    %scale = graph.constant dense<0.125> : tensor<f32>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Graph_SizesOp : Graph_Op<"sizes", Graph_Fusion<"Source">, KeepsPrecision> {
  let summary = "Size expressions as the elements of a tensor";
  let description = [{
    ```mlir
    %shape = graph.sizes [batch, 2 * length] : tensor<2xi64>
    ```
  }];
  let arguments = (ins Graph_SizesAttr:$values);
  let results = (outs StaticShapeTensorOf<[I64]>:$result);
  let assemblyFormat = "custom<SizeList>($values) attr-dict `:` type($result)";
}

def Graph_IotaOp : Graph_Op<"iota", Graph_Fusion<"Source">, KeepsPrecision> {
  let summary = "Each element's position along an axis";
  let description = [{
    ```mlir
    %positions = graph.iota axis 0 : tensor<?xi64, #graph.sizes<length>>
    ```
  }];
  let arguments = (ins I64Attr:$axis);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "`axis` $axis attr-dict `:` type($result)";
}

#endif // RABBET_DIALECT_GRAPH_IR_SOURCE_TD
