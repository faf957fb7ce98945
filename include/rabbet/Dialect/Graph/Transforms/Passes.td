#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
#define RABBET_DIALECT_GRAPH_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SimplifyPass : Pass<"graph-simplify"> {
  let summary = "Simplify a graph, and recognise ops that are spelled out";
  let description = [{
    Removes repeated and needless work, folds arithmetic on scalars, and moves
    per-channel scales and zero padding into convolutions and matmuls. Layer and
    RMS norms, GELU, SiLU and attention become single ops.

    Arithmetic on weights stays in the graph, apart from what depends on the
    inputs, to be evaluated later. The name of a node that is merged into
    another op, or removed as doing nothing, joins that op's location.
  }];
  let dependentDialects = ["::rabbet::graph::GraphDialect"];
}

def ConvertLayoutPass : Pass<"graph-convert-layout"> {
  let summary = "Store images in another layout";
  let description = [{
    Gives convolutions and pools the wanted layouts, which then flow through
    every op that has a layout rule. Other ops, and the inputs and outputs of
    functions, keep theirs. A layout serves any number of spatial axes: `NHWC`
    also means `NWC` and `NDHWC`. A block that does not divide its axis is left
    out.
  }];
  let dependentDialects = ["::rabbet::graph::GraphDialect"];
  let options = [
    ListOption<"layouts", "layouts", "std::string",
      "DATA[:KERNEL], one for all ops or one for each (default: NHWC)">,
    ListOption<"ops", "ops", "std::string",
      "The ops that take the layouts (default: all that can)">,
    Option<"pin", "pin", "bool", "false",
      "The user chose these layouts: runs without this option leave them alone">
  ];
}

def GraphFuse : Pass<"graph-fuse", "::mlir::ModuleOp"> {
  let summary = "Group the ops that become one kernel";
  let description = [{
    An anchor, such as a convolution, takes the elementwise ops, reshapes and
    transposes that follow it. Any other op joins its users' group unless it
    would be computed more than once there. Views and attention masks are copied
    into each group that reads them. What follows from constants alone stays
    apart, to be evaluated at compile time.
  }];
}

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
