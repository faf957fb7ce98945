#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_PASSES_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rabbet::graph {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rabbet/Dialect/Graph/Transforms/Passes.h.inc"

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_PASSES_H
