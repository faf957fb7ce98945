#include "rabbet/Dialect/Graph/IR/KeptConditions.h"

#include "rabbet/Dialect/Graph/IR/ControlFlow.h"

using namespace mlir;

namespace rabbet::graph {

static constexpr StringLiteral attrName = "graph.conditions";

// `Relation` spells out `SizeCondition::Relation`, in the same order.

static SizeCondition getCondition(Relation relation, ArrayRef<Size> sides,
                                  StringRef message) {
  return {static_cast<SizeCondition::Relation>(relation), sides[0], sides[1],
          message.str()};
}

static RequireOp buildRequire(OpBuilder &builder, Location location,
                              const SizeCondition &condition) {
  return RequireOp::create(
      builder, location, static_cast<Relation>(condition.relation),
      Shape{condition.lhs, condition.rhs}, condition.message);
}

LogicalResult require(OpBuilder &builder, Location location,
                      const SizeCondition &condition) {
  RequireOp op = buildRequire(builder, location, condition);
  SizeConditions conditions(op);
  auto relate = op.getRelation() == Relation::Equal ? &SizeConditions::equal
                : op.getRelation() == Relation::AtMost
                    ? &SizeConditions::atMost
                    : &SizeConditions::equalOrOne;
  bool isPossible =
      (conditions.*relate)(condition.lhs, condition.rhs, condition.message);
  if (conditions.getUnproved().empty())
    op.erase();
  return success(isPossible);
}

void forEachCondition(Operation *op, ConditionVisitor visit) {
  if (auto required = dyn_cast<RequireOp>(op))
    return visit(op->getLoc(),
                 getCondition(required.getRelation(), required.getSides(),
                              required.getMessage()));
  auto shaped = dyn_cast<ShapeOpInterface>(op);
  if (!shaped)
    return;
  SizeConditions conditions(op);
  for (const Size &size : getShape(shaped.inferType(conditions)))
    conditions.atMost(0, size, "a size must be at least {}, not {}");
  for (const SizeCondition &condition : conditions.getUnproved())
    visit(op->getLoc(), condition);
}

/// The conditions of the ops in `block`, each once. They no longer need the
/// `graph.require` ops that they came from, which are erased.
static SmallVector<std::pair<Location, SizeCondition>, 0>
takeConditions(Block &block) {
  SmallVector<std::pair<Location, SizeCondition>, 0> conditions;
  DenseSet<std::pair<int, Attribute>> seen;
  auto take = [&](Location location, const SizeCondition &condition) {
    Attribute sides = SizesAttr::get(location.getContext(),
                                     Shape{condition.lhs, condition.rhs});
    if (seen.insert({static_cast<int>(condition.relation), sides}).second)
      conditions.emplace_back(location, condition);
  };
  for (Operation &op : llvm::make_early_inc_range(block)) {
    forEachCondition(&op, take);
    if (isa<RequireOp>(op))
      op.erase();
  }
  return conditions;
}

void keepConditions(Operation *function) {
  OpBuilder builder(function);
  SmallVector<Attribute> kept;
  for (Block *block : getControlBlocks(function)) {
    for (auto &[location, condition] : takeConditions(*block)) {
      if (block->getParentOp() != function) {
        builder.setInsertionPoint(block->getTerminator());
        buildRequire(builder, location, condition);
        continue;
      }
      auto relation = static_cast<Relation>(condition.relation);
      kept.push_back(builder.getDictionaryAttr(
          {{"relation", builder.getStringAttr(stringifyRelation(relation))},
           {"sides", SizesAttr::get(builder.getContext(),
                                    Shape{condition.lhs, condition.rhs})},
           {"message", builder.getStringAttr(condition.message)},
           {"node", LocationAttr(location)}}));
    }
  }
  if (!kept.empty())
    function->setAttr(attrName, builder.getArrayAttr(kept));
}

LogicalResult forEachKeptCondition(Operation *function,
                                   ConditionVisitor visit) {
  auto visitEntry = [&](Attribute attribute) {
    auto entry = dyn_cast<DictionaryAttr>(attribute);
    if (!entry)
      return false;
    auto name = entry.getAs<StringAttr>("relation");
    auto sides = entry.getAs<SizesAttr>("sides");
    auto message = entry.getAs<StringAttr>("message");
    auto node = entry.getAs<LocationAttr>("node");
    std::optional<Relation> relation =
        symbolizeRelation(name ? name.getValue() : "");
    if (!relation || !sides || sides.getValue().size() != 2 || !message ||
        !node)
      return false;
    visit(node, getCondition(*relation, sides.getValue(), message));
    return true;
  };
  Attribute kept = function->getAttr(attrName);
  if (kept && !(isa<ArrayAttr>(kept) &&
                llvm::all_of(cast<ArrayAttr>(kept), visitEntry)))
    return function->emitError(attrName)
           << " must list conditions, each with a relation, two sides, a "
              "message and a node";
  return success();
}

} // namespace rabbet::graph
