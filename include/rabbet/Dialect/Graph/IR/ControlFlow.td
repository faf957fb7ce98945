#ifndef RABBET_DIALECT_GRAPH_IR_CONTROLFLOW_TD
#define RABBET_DIALECT_GRAPH_IR_CONTROLFLOW_TD

include "rabbet/Dialect/Graph/IR/GraphBase.td"

// A type can use a symbol without using any value of the op that defines it.
// So these ops declare no effects, which keeps MLIR from moving or erasing them.

def Graph_Flag : 0DTensorOf<[I1]>,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI1Type())">;

def Graph_BindOp : Op<Graph_Dialect, "bind"> {
  let summary = "New symbols for the elements of a tensor";
  let description = [{
    The symbols can be used from here to the end of the block. An element that
    is bound to one symbol is an error at run time if it is negative. One that
    may be negative is bound to a difference, of which at least one side is 0.

    ```mlir
    graph.bind %values as [count, above - below] : tensor<2xi64>
    ```
  }];
  let arguments = (ins StaticShapeTensorOf<[Graph_Integer]>:$input,
                       Graph_SizesAttr:$sizes);
  let assemblyFormat =
      "$input `as` custom<SizeList>($sizes) attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Graph_Relation : Graph_Enum<"Relation", "how two sizes compare", [
  I32EnumAttrCase<"Equal", 0, "equal">, I32EnumAttrCase<"AtMost", 1, "at_most">,
  I32EnumAttrCase<"EqualOrOne", 2, "equal_or_one">
]>;

def Graph_RequireOp : Op<Graph_Dialect, "require"> {
  let summary = "A condition on two sizes, checked whenever its block runs";
  let description = [{
    Each `{}` in the message stands for the next side.

    ```mlir
    graph.require at_most [k, length] "cannot take {} of {} elements"
    ```
  }];
  let arguments = (ins Graph_Relation:$relation, Graph_SizesAttr:$sides,
                       StrAttr:$message);
  let assemblyFormat =
      "$relation ` ` custom<SizeList>($sides) $message attr-dict";
  let hasVerifier = 1;
}

def Graph_IfOp : Op<Graph_Dialect, "if", [SingleBlock, NoRegionArguments]> {
  let summary = "The results of one of two branches";
  let description = [{
    A size of a result is that of both branches, or else a new symbol, which
    takes the value from the branch that ran.

    ```mlir
    %y = graph.if %c -> tensor<?xf32, #graph.sizes<n>> {
      graph.yield %a : tensor<2xf32>
    } else {
      graph.yield %b : tensor<3xf32>
    }
    ```
  }];
  let arguments = (ins Graph_Flag:$condition);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition (`->` type($results)^)? attr-dict-with-keyword $thenRegion
    `else` $elseRegion
  }];
  let hasRegionVerifier = 1;
}

def Graph_LoopOp
    : Op<Graph_Dialect, "loop", [SingleBlock, AttrSizedOperandSegments]> {
  let summary = "A body that runs up to a limit, and while a condition holds";
  let description = [{
    The symbol `counter` is the number of trips that are complete, in the body
    and after the loop. The body takes the carried tensors. It yields the next
    condition, if the loop has one; then their next values; then any slices. The
    results are the last carried tensors, then each slice stacked along a new
    first axis, whose size is the counter, or the limit if there is no condition.

    A size of a carried tensor never changes, or else is a new symbol, which has
    the present value in the body and the last one after the loop. A size of a
    slice that only the body knows is a new symbol in the result. It must be the
    same on every trip, and is 0 if there is none.

    ```mlir
    %sum, %sums = graph.loop "i" limit [3] carry %x : tensor<2xf32>
        -> tensor<2xf32>, tensor<3x2xf32> {
    ^bb0(%last: tensor<2xf32>):
      %next = graph.add %last, %x : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32>
      graph.yield %next, %next : tensor<2xf32>, tensor<2xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$counter, OptionalAttr<Graph_SizesAttr>:$limit,
                       Optional<Graph_Flag>:$condition,
                       Variadic<Graph_Tensor>:$initial);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $counter (`limit` custom<SizeList>($limit)^)? (`while` $condition^)?
    (`carry` $initial^ `:` type($initial))? (`->` type($results)^)?
    attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    /// The parts of what the body yields.
    ::mlir::Value getNextCondition();
    ::mlir::OperandRange getNext();
    ::mlir::OperandRange getSlices();

    ::mlir::ResultRange getStacks() {
      return getResults().drop_front(getInitial().size());
    }
  }];
  let hasRegionVerifier = 1;
}

#endif // RABBET_DIALECT_GRAPH_IR_CONTROLFLOW_TD
