// `graph-place` gives every op a target, and `graph-partition` outlines the ops
// that are not the host's.

#ifndef RABBET_TARGET_PLACEMENT_H
#define RABBET_TARGET_PLACEMENT_H

#include "rabbet/Target/Target.h"
#include "rabbet/Target/TargetRegistry.h"

namespace mlir {
class Pass;
} // namespace mlir

namespace rabbet {

/// Both of its options are lists, and what neither settles goes by priority.
///
///  - `pins`: `SELECTOR=TARGET`, escaped by `graph::escapeListItem`.
///  - `plan`: a target for each layer, from `graph::printPlacementPlan`. Pins
///    come first.
inline constexpr llvm::StringRef placePassName = "graph-place";
inline constexpr llvm::StringRef partitionPassName = "graph-partition";

/// What `graph-place` writes on each op: its target's kind, why, and whether it
/// keeps a region that has no heavy op. A target without a reason is a pin.
/// `graph-partition` places the ops that have none, and removes all three.
inline constexpr llvm::StringLiteral targetTagName = "graph.target";
inline constexpr llvm::StringLiteral reasonTagName = "graph.reason";
inline constexpr llvm::StringLiteral pinnedTagName = "graph.pinned";

/// On each function after `graph-partition`: why a node is there, by its name.
inline constexpr llvm::StringRef placementReasonsAttrName =
    "graph.placement_reasons";
inline constexpr llvm::StringRef onlyTargetReason =
    "the host is the only target";

/// The registry must outlive them.
std::unique_ptr<mlir::Pass> createPlacePass(const TargetRegistry &registry);
std::unique_ptr<mlir::Pass> createPartitionPass(const TargetRegistry &registry);

/// What `target` takes of `function` if it has the first pick, in an order in
/// which the units can run. The IR is not changed.
std::vector<Unit> findCandidates(mlir::func::FuncOp function,
                                 const Target &target);

/// Whether `op` makes a region worth a call to `target`.
bool isHeavy(mlir::Operation *op, const Target &target);

} // namespace rabbet

#endif // RABBET_TARGET_PLACEMENT_H
