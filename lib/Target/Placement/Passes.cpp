// Both passes decide in the same way. `graph-place` writes the decisions on the
// ops, where `graph-partition` finds them as wishes.

#include "Placer.h"
#include "mlir/Pass/Pass.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/Precision.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/NodeLocation.h"
#include "rabbet/Support/Remarks.h"
#include "rabbet/Target/ModuleTargets.h"
#include "rabbet/Target/TargetParser.h"

using namespace mlir;
using llvm::Error;

namespace rabbet::placement {
namespace {

/// `Derived` says what is wished, and applies the placement.
template <typename Derived>
class PlacingPass : public PassWrapper<Derived, OperationPass<ModuleOp>> {
public:
  void getDependentDialects(DialectRegistry &dialects) const override {
    dialects.insert<func::FuncDialect, tir::TIRDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = this->getOperation();
    auto model = module.lookupSymbol<func::FuncOp>(graph::entryName);
    Targets targets;
    Wishes wishes;
    if (Error error = prepare(model, targets, wishes)) {
      emitError(UnknownLoc::get(module.getContext()),
                toString(std::move(error)));
      return this->signalPassFailure();
    }
    FailureOr<Placement> placement = place(model, targets, wishes);
    if (failed(placement))
      return this->signalPassFailure();
    Derived::apply(model, targets, *placement);
  }

private:
  explicit PlacingPass(const TargetRegistry &registry) : registry(registry) {}
  PlacingPass(const PlacingPass &) = default;
  friend Derived;

  Error prepare(func::FuncOp model, Targets &targets, Wishes &wishes) {
    if (!model || !model.getBody().hasOneBlock() ||
        model.walk([](graph::GroupOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      return makeError(this->getArgument() + " needs a function @" +
                       graph::entryName +
                       " of graph ops; run it before graph-fuse");
    if (Error error =
            getModuleTargets(this->getOperation(), registry).moveInto(targets))
      return error;
    if (targets.empty())
      if (Error error = parseTargets("", registry).moveInto(targets))
        return error;
    return static_cast<Derived *>(this)->addWishes(model, targets, wishes);
  }

  const TargetRegistry &registry;
};

void removeTags(Operation *op) {
  for (StringRef name :
       {targetTagName, reasonTagName, pinnedTagName, compositeAttrName})
    op->removeAttr(name);
}

class Place : public PlacingPass<Place> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Place)

  explicit Place(const TargetRegistry &registry) : PlacingPass(registry) {}
  Place(const Place &other) : PlacingPass(other) {}

  StringRef getArgument() const override { return placePassName; }
  StringRef getDescription() const override {
    return "Give every op a target: by the pins, and then by priority";
  }

  Error addWishes(func::FuncOp model, const Targets &targets, Wishes &wishes) {
    if (Error error = addChoices(model, targets, plan, wishes))
      return error;
    if (Error error = addTags(model, targets, wishes))
      return error;
    return addPins(model, targets, pins, wishes);
  }

  static void apply(func::FuncOp model, const Targets &targets,
                    const Placement &placement) {
    Builder builder(model);
    Decision idle{&targets.back(), "it is a constant, or is not used"};
    for (Operation *op : findComputingOps(model)) {
      Decision decision = placement.decisions.lookup_or(op, idle);
      removeTags(op);
      op->setAttr(targetTagName,
                  builder.getStringAttr(decision.target->getKind().name));
      op->setAttr(reasonTagName, builder.getStringAttr(decision.reason));
      if (decision.keepsRegion)
        op->setAttr(pinnedTagName, builder.getUnitAttr());
    }
  }

private:
  ListOption<std::string> pins{
      *this, "pins", llvm::cl::desc("SELECTOR=TARGET; the last match wins")};
  ListOption<std::string> plan{
      *this, "plan",
      llvm::cl::desc("NODE=TARGET=REASON for each layer, as measured placement "
                     "writes it")};
};

/// Reasons move from ops to nodes, since later passes replace the ops.
void recordReasons(func::FuncOp function, const Placement &placement) {
  DenseMap<StringRef, Operation *> speakers;
  for (Operation *op : findComputingOps(function)) {
    if (!placement.decisions.contains(op))
      continue;
    for (const SourceNode &node : getSourceNodes(op->getLoc()))
      if (Operation *&speaker = speakers[node.name];
          !speaker ||
          graph::getSpeakingWeight(op) > graph::getSpeakingWeight(speaker))
        speaker = op;
  }
  Builder builder(function);
  SmallVector<NamedAttribute> reasons;
  for (auto [name, speaker] : speakers)
    if (!name.empty())
      reasons.emplace_back(
          name, builder.getStringAttr(placement.decisions.at(speaker).reason));
  if (!reasons.empty())
    function->setAttr(placementReasonsAttrName,
                      builder.getDictionaryAttr(reasons));
}

void reportDecisions(func::FuncOp model, const Placement &placement) {
  static constexpr Remarks remarks{"placement", "graph-partition"};
  if (!Remarks::areEnabled(model.getContext()))
    return;
  for (Operation *op : findComputingOps(model)) {
    auto found = placement.decisions.find(op);
    if (found == placement.decisions.end())
      continue;
    const Decision &decision = found->second;
    remarks.chose(op->getLoc(), [&] {
      return (op->getName().stripDialect() + " runs on " +
              decision.target->getKind().name + ": " + decision.reason)
          .str();
    });
  }
}

class Partition : public PlacingPass<Partition> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Partition)

  explicit Partition(const TargetRegistry &registry) : PlacingPass(registry) {}

  StringRef getArgument() const override { return partitionPassName; }
  StringRef getDescription() const override {
    return "Outline the ops of other targets than the host as functions";
  }

  static Error addWishes(func::FuncOp model, const Targets &targets,
                         Wishes &wishes) {
    return addTags(model, targets, wishes);
  }

  static void apply(func::FuncOp model, const Targets &targets,
                    const Placement &placement) {
    model.walk(removeTags);
    if (targets.size() == 1)
      return;
    reportDecisions(model, placement);
    for (func::FuncOp region : outline(model, placement.parts))
      recordReasons(region, placement);
    recordReasons(model, placement);
  }
};

} // namespace
} // namespace rabbet::placement

std::unique_ptr<Pass> rabbet::createPlacePass(const TargetRegistry &registry) {
  return std::make_unique<placement::Place>(registry);
}

std::unique_ptr<Pass>
rabbet::createPartitionPass(const TargetRegistry &registry) {
  return std::make_unique<placement::Partition>(registry);
}
