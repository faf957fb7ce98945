// The sizes of later ops can rest on an op's run-time conditions even when
// nothing reads its elements, so a function keeps those apart from its ops.

#ifndef RABBET_DIALECT_GRAPH_IR_KEPTCONDITIONS_H
#define RABBET_DIALECT_GRAPH_IR_KEPTCONDITIONS_H

#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"

namespace rabbet::graph {

using ConditionVisitor =
    llvm::function_ref<void(mlir::Location, const SizeCondition &)>;

/// Visits what the shape function of `op`, if it has one, could not prove.
void forEachCondition(mlir::Operation *op, ConditionVisitor visit);

/// Notes the conditions of its ops on `function`, as `graph.conditions`.
void keepConditions(mlir::Operation *function);

/// Fails, with an error, if the attribute is malformed.
mlir::LogicalResult forEachKeptCondition(mlir::Operation *function,
                                         ConditionVisitor visit);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_KEPTCONDITIONS_H
