// `graph-place` gives every op a target, and `graph-partition` outlines the ops
// that are not the host's.

#ifndef RABBET_TARGET_PLACEMENT_H
#define RABBET_TARGET_PLACEMENT_H

#include "rabbet/Target/Target.h"

namespace rabbet {

/// Both of its options are lists, and what neither settles goes by priority.
///
///  - `pins`: `SELECTOR=TARGET`, escaped by `graph::escapeListItem`.
///  - `chosen`: `N:TARGET` or `FIRST-LAST:TARGET`, where an op's number is its
///    position in `@main` as the pass finds it, from 0. These ops go to that
///    target if it takes them, heavy or not, and else to the host. Pins come
///    first.
inline constexpr llvm::StringRef placePassName = "graph-place";
inline constexpr llvm::StringRef partitionPassName = "graph-partition";

/// What `target` takes of `function` if it has the first pick, in an order in
/// which the units can run. The IR is not changed.
std::vector<Unit> findCandidates(mlir::func::FuncOp function,
                                 const Target &target);

/// Whether `op` makes a region worth a call to `target`.
bool isHeavy(mlir::Operation *op, const Target &target);

} // namespace rabbet

#endif // RABBET_TARGET_PLACEMENT_H
