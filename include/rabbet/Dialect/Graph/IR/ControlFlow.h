// Which symbols the ops of a model define, and where.

#ifndef RABBET_DIALECT_GRAPH_IR_CONTROLFLOW_H
#define RABBET_DIALECT_GRAPH_IR_CONTROLFLOW_H

#include "rabbet/Dialect/Graph/IR/Graph.h"

namespace rabbet::graph {

/// Whether `op` may define symbols. Ops after it can depend on it through their
/// types alone, so none may move above it.
inline bool definesSymbols(mlir::Operation *op) {
  return mlir::isa<BindOp, IfOp, LoopOp>(op);
}

/// The blocks of a function and of its control flow, each before the one that
/// holds it. Those of groups are left out.
llvm::SmallVector<mlir::Block *> getControlBlocks(mlir::Operation *function);

/// A symbol that stands for an axis of one of a list of tensors.
struct DefinedSize {
  std::string symbol;
  size_t tensor, axis;
};

/// Of the results.
llvm::SmallVector<DefinedSize> getDefinedSizes(IfOp op);
/// Of the carried tensors.
llvm::SmallVector<DefinedSize> getCarriedSizes(LoopOp op);
/// Of the slices, without the axis that stacks them.
llvm::SmallVector<DefinedSize> getSliceSizes(LoopOp op);

/// The symbols of an element of a `graph.bind`, which is their difference.
/// `below` is empty if the element cannot be negative.
struct BoundSymbols {
  std::string above, below;
};
llvm::SmallVector<BoundSymbols> getBoundSymbols(BindOp op);

/// The symbols that can be used after `op`, and not before.
llvm::SmallVector<std::string> getNewSymbols(mlir::Operation *op);

/// The symbols in the types and attributes of `op`, but not of its regions.
void forEachUsedSymbol(mlir::Operation *op,
                       llvm::function_ref<void(llvm::StringRef)> visit);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_CONTROLFLOW_H
