// A target for each layer of a model: what measured placement finds, and
// `graph-place` replays.

#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_PLACEMENTPLAN_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_PLACEMENTPLAN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Error.h"

namespace rabbet::graph {

/// A convolution, matmul or attention, and the ops up to the next. The first
/// layer also has those before it.
struct Layer {
  /// Of that op; empty if there is none, or it has no name.
  llvm::StringRef node;
  llvm::SmallVector<mlir::Operation *> ops;
};

/// At least one, in program order.
std::vector<Layer> getLayers(mlir::func::FuncOp model);

struct LayerChoice {
  std::string node;

  /// The only kind that is offered the layer's unpinned ops. What it declines
  /// stays on the host.
  std::string target;

  /// For people. It may be empty.
  std::string reason = {};
};

/// One choice for each layer; or none, to leave all to priority.
using PlacementPlan = std::vector<LayerChoice>;

/// As the pass's option `plan` takes it: "NODE=KIND=REASON,...".
std::string printPlacementPlan(const PlacementPlan &plan);

/// Fails unless the option's `items` are for those layers.
llvm::Expected<PlacementPlan>
parsePlacementPlan(llvm::ArrayRef<std::string> items,
                   llvm::ArrayRef<Layer> layers);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_PLACEMENTPLAN_H
