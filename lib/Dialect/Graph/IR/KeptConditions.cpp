#include "rabbet/Dialect/Graph/IR/KeptConditions.h"

#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;

namespace rabbet::graph {

static constexpr StringLiteral attrName = "graph.conditions";
/// In the order of `SizeCondition::Relation`.
static constexpr std::array<StringLiteral, 3> relationNames{"equal", "at_most",
                                                            "equal_or_one"};

void forEachCondition(Operation *op, ConditionVisitor visit) {
  auto shaped = dyn_cast<ShapeOpInterface>(op);
  if (!shaped)
    return;
  SizeConditions conditions(op);
  for (const Size &size : getShape(shaped.inferType(conditions)))
    conditions.atMost(0, size, "a size must be at least {}, not {}");
  for (const SizeCondition &condition : conditions.getUnproved())
    visit(op->getLoc(), condition);
}

void keepConditions(Operation *function) {
  Builder builder(function);
  SmallVector<Attribute> kept;
  DenseSet<std::pair<Attribute, Attribute>> seen;
  auto keep = [&](Location location, const SizeCondition &condition) {
    Attribute relation = builder.getStringAttr(
        relationNames[static_cast<size_t>(condition.relation)]);
    Attribute sides = SizesAttr::get(builder.getContext(),
                                     Shape{condition.lhs, condition.rhs});
    if (seen.insert({relation, sides}).second)
      kept.push_back(builder.getDictionaryAttr(
          {{"relation", relation},
           {"sides", sides},
           {"message", builder.getStringAttr(condition.message)},
           {"node", LocationAttr(location)}}));
  };
  function->walk([&](Operation *op) { forEachCondition(op, keep); });
  if (!kept.empty())
    function->setAttr(attrName, builder.getArrayAttr(kept));
}

LogicalResult forEachKeptCondition(Operation *function,
                                   ConditionVisitor visit) {
  auto visitEntry = [&](Attribute attribute) {
    auto entry = dyn_cast<DictionaryAttr>(attribute);
    if (!entry)
      return false;
    auto relation = entry.getAs<StringAttr>("relation");
    auto sides = entry.getAs<SizesAttr>("sides");
    auto message = entry.getAs<StringAttr>("message");
    auto node = entry.getAs<LocationAttr>("node");
    const auto *name =
        llvm::find(relationNames, relation ? relation.getValue() : "");
    if (name == relationNames.end() || !sides || sides.getValue().size() != 2 ||
        !message || !node)
      return false;
    visit(node,
          {static_cast<SizeCondition::Relation>(name - relationNames.begin()),
           sides.getValue()[0], sides.getValue()[1], message.str()});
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
