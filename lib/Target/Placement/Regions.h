#ifndef RABBET_LIB_TARGET_PLACEMENT_REGIONS_H
#define RABBET_LIB_TARGET_PLACEMENT_REGIONS_H

#include "rabbet/Target/Target.h"

namespace rabbet::placement {

/// Units that become one call to a target that is not the host.
struct Part {
  const Target *target;
  std::vector<Unit> units;
};

/// A number for each op, which it shares with those in its block that no
/// definition of symbols parts it from. Only they can join it in a region.
using Stretches = llvm::DenseMap<mlir::Operation *, size_t>;
Stretches findStretches(mlir::func::FuncOp function);

/// Joins the units of `parts` that feed each other on one target, as far as
/// that makes no cycle, in near-linear time. The new parts and their units are
/// in program order.
std::vector<Part> mergeParts(mlir::func::FuncOp function,
                             std::vector<Part> parts);

/// Replaces the ops of each part with a call to a new function before
/// `function`. Returns those, in the order of `parts`.
llvm::SmallVector<mlir::func::FuncOp> outline(mlir::func::FuncOp function,
                                              llvm::ArrayRef<Part> parts);

} // namespace rabbet::placement

#endif // RABBET_LIB_TARGET_PLACEMENT_REGIONS_H
