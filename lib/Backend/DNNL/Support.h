// Which ops oneDNN takes, alone and together.

#ifndef RABBET_LIB_BACKEND_DNNL_SUPPORT_H
#define RABBET_LIB_BACKEND_DNNL_SUPPORT_H

#include "Program.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Target/Codegen.h"

namespace rabbet::onednn {

llvm::Error checkSupport(mlir::Operation *op);

/// An elementwise op, as something done to one of its operands.
struct PostOpMatch {
  PostOp postOp;
  mlir::Value input;
  /// The other side of a binary post-op.
  mlir::Value operand = {};
};

/// Nothing if `op` is no post-op on `input`; or on any operand, without one.
std::optional<PostOpMatch> matchPostOp(mlir::Operation *op,
                                       mlir::Value input = {});

/// The free post-ops that follow `op`, each the only user of the one before.
OpList getEpilogue(mlir::Operation *op, CompositePattern::IsFree isFree);

/// Nothing if oneDNN has no such pooling.
std::optional<Step::Kind> getPoolKind(graph::PoolOp op);

/// How the images are stored, if `op` is a global average pooling.
std::optional<graph::Layout> getGlobalPoolLayout(graph::ReduceOp op);

} // namespace rabbet::onednn

#endif // RABBET_LIB_BACKEND_DNNL_SUPPORT_H
