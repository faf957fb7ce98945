// Tells the host's functions from the regions that other targets have taken. A
// region is a private `func.func` of `graph` ops with a `tir.target`.

#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_OFFLOADEDREGIONS_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_OFFLOADEDREGIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rabbet {

using OpList = llvm::SmallVector<mlir::Operation *>;

/// Whether it is a region, which the host's passes must leave alone.
bool isOffloaded(mlir::func::FuncOp function);

/// On a region whose ops become kernels, and not a library call.
inline constexpr llvm::StringLiteral kernelRegionAttrName = "graph.kernels";

/// The regions of one kind of target, for its passes after partitioning.
llvm::SmallVector<mlir::func::FuncOp> getRegions(mlir::ModuleOp module,
                                                 llvm::StringRef kind);

/// What a pass on `root` works on for one kind of target: its regions, or if
/// `kind` is empty, the host's functions.
OpList getFunctionsFor(mlir::Operation *root, llvm::StringRef kind = {});

} // namespace rabbet

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_OFFLOADEDREGIONS_H
