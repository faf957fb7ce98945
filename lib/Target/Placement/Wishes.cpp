#include "Wishes.h"

#include "Placer.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/PlacementPlan.h"
#include "rabbet/Dialect/Graph/Transforms/Precision.h"
#include "rabbet/Dialect/Graph/Transforms/Selector.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/NodeLocation.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace rabbet::placement {

static Expected<const Target *> findTarget(const Targets &targets,
                                           StringRef name) {
  StringList names;
  for (const Target &target : targets) {
    if (target.getKind().name == name)
      return &target;
    names.push_back(target.getKind().name);
  }
  return makeError("'" + name + "' is not in --target" +
                   suggestName(name, names) +
                   " The targets are: " + llvm::join(names, ", "));
}

/// For an op whose layer had nothing to choose from.
static std::string explainDefault(Operation *op, const Targets &targets) {
  StringList refusals;
  for (const Target &target : targets) {
    const std::optional<Codegen> &codegen = target.getKind().codegen;
    if (codegen && codegen->checkSupport)
      if (Error error = codegen->checkSupport(op, target))
        refusals.push_back(target.getKind().name +
                           " declined it: " + toString(std::move(error)));
  }
  return refusals.empty() ? "the placement plan puts its layer there"
                          : llvm::join(refusals, "; ");
}

Error addChoices(func::FuncOp function, const Targets &targets,
                 ArrayRef<std::string> items, Wishes &wishes) {
  if (items.empty())
    return Error::success();
  std::vector<graph::Layer> layers = graph::getLayers(function);
  Expected<graph::PlacementPlan> plan =
      graph::parsePlacementPlan(items, layers);
  if (!plan)
    return plan.takeError();
  DenseSet<Operation *> running(llvm::from_range, findRunningOps(function));
  for (auto [layer, choice] : llvm::zip_equal(layers, *plan)) {
    Expected<const Target *> target = findTarget(targets, choice.target);
    if (!target)
      return prefixError("the placement plan", target.takeError());
    for (Operation *op : layer.ops)
      if (running.contains(op))
        wishes[op] = {*target,
                      choice.reason.empty() ? explainDefault(op, targets)
                                            : choice.reason,
                      /*isStrict=*/false, /*keepsRegion=*/false};
  }
  return Error::success();
}

Error addTags(func::FuncOp function, const Targets &targets, Wishes &wishes) {
  for (Operation *op : findComputingOps(function)) {
    if (!op->hasAttr(targetTagName))
      continue;
    auto name = op->getAttrOfType<StringAttr>(targetTagName);
    if (!name)
      return makeError("'" + targetTagName + "' must be a target's name");
    Expected<const Target *> target = findTarget(targets, name);
    if (!target)
      return prefixError("an op's '" + targetTagName + "'", target.takeError());
    auto reason = op->getAttrOfType<StringAttr>(reasonTagName);
    wishes[op] = {*target, reason ? reason.str() : "the IR places it there",
                  /*isStrict=*/true, !reason || op->hasAttr(pinnedTagName)};
  }
  return Error::success();
}

/// The ops that only serve a node's real work, as the casts of mixed precision
/// and the transposes of a layout do.
static DenseSet<Operation *> findConversions(ArrayRef<Operation *> ops) {
  auto getWeight = [](Operation *op) {
    return isa<graph::CastOp>(op) ? 0 : graph::getSpeakingWeight(op);
  };
  DenseMap<StringRef, int> heaviest;
  for (Operation *op : ops)
    for (const SourceNode &node : getSourceNodes(op->getLoc()))
      heaviest[node.name] = std::max(heaviest.lookup(node.name), getWeight(op));

  DenseSet<Operation *> conversions;
  for (Operation *op : ops) {
    if (!isa<graph::CastOp, graph::TransposeOp, graph::ReshapeOp>(op))
      continue;
    SmallVector<SourceNode> nodes = getSourceNodes(op->getLoc());
    if (!nodes.empty() && llvm::all_of(nodes, [&](const SourceNode &node) {
          return heaviest.lookup(node.name) > getWeight(op);
        }))
      conversions.insert(op);
  }
  return conversions;
}

Error addPins(func::FuncOp function, const Targets &targets,
              ArrayRef<std::string> pins, Wishes &wishes) {
  if (pins.empty())
    return Error::success();
  OpList ops = findRunningOps(function);
  DenseSet<Operation *> conversions = findConversions(ops);
  for (const std::string &item : pins) {
    std::string pin = graph::unescapeListItem(item);
    auto [text, name] = StringRef(pin).rsplit('=');
    if (text.empty() || name.empty())
      return makeError("a pin is SELECTOR=TARGET, not '" + pin + "'");
    Expected<const Target *> target = findTarget(targets, name);
    if (!target)
      return prefixError("the pin '" + pin + "'", target.takeError());

    graph::Selector selector(text, function.getContext());
    OpList matched = llvm::filter_to_vector(
        ops, [&](Operation *op) { return selector.matches(op); });
    if (matched.empty())
      emitWarning(UnknownLoc::get(function.getContext()))
          << "'" << text
          << "' matches no op, node or module scope that runs, so it pins "
             "nothing";
    for (Operation *op : matched) {
      bool isStrict = !conversions.contains(op);
      wishes[op] = {*target, "pinned by '" + pin + "'", isStrict, isStrict};
    }
  }
  return Error::success();
}

} // namespace rabbet::placement
