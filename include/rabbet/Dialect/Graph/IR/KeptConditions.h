// The sizes of later ops can rest on an op's run-time conditions even when
// nothing reads its elements, so a function keeps those apart from its ops.

#ifndef RABBET_DIALECT_GRAPH_IR_KEPTCONDITIONS_H
#define RABBET_DIALECT_GRAPH_IR_KEPTCONDITIONS_H

#include "mlir/IR/Builders.h"
#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"

namespace rabbet::graph {

using ConditionVisitor =
    llvm::function_ref<void(mlir::Location, const SizeCondition &)>;

/// Visits what `op` requires, or what its shape function could not prove.
void forEachCondition(mlir::Operation *op, ConditionVisitor visit);

/// Adds a `graph.require`, unless the condition is proved. Fails, with an
/// error, if it can never hold.
mlir::LogicalResult require(mlir::OpBuilder &builder, mlir::Location location,
                            const SizeCondition &condition);

/// Notes the conditions of its own ops on `function`, as `graph.conditions`,
/// and those of ops in control flow in their blocks, as `graph.require`.
void keepConditions(mlir::Operation *function);

/// Fails, with an error, if the attribute is malformed.
mlir::LogicalResult forEachKeptCondition(mlir::Operation *function,
                                         ConditionVisitor visit);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_KEPTCONDITIONS_H
