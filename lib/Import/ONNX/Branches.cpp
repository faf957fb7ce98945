#include "Branches.h"

#include "Symbols.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Marks the checks of `requireFlag` until the import ends, with their
/// warnings.
static constexpr StringLiteral refusalAttrName = "onnx.refusal";

bool canJoin(const NamedValue &lhs, const NamedValue &rhs,
             const Symbols &symbols) {
  if (lhs.tensor && rhs.tensor)
    return haveSameKind(lhs.tensor, rhs.tensor);
  return Passage(lhs).admit(rhs, symbols, symbols.count()) !=
         Passage::Fit::Never;
}

std::optional<NamedValues> joinArms(Location location, Emitter &emit,
                                    Symbols &symbols, size_t firstInner,
                                    Value condition, Arm &then,
                                    Arm &otherwise) {
  std::vector<Passage> passages;
  for (auto [first, second] : llvm::zip_equal(then.results, otherwise.results))
    passages.emplace_back(first).admit(second, symbols, firstInner);

  if (!(condition = toFlag(emit, condition)))
    return std::nullopt;
  SmallVector<Tensors, 2> yielded;
  for (Arm *arm : {&then, &otherwise}) {
    Symbols::Nesting nesting(symbols, arm->region);
    Tensors &tensors = yielded.emplace_back();
    for (auto [passage, result] : llvm::zip_equal(passages, arm->results))
      passage.split(emit, result, tensors);
    if (llvm::is_contained(tensors, Value()))
      return std::nullopt;
    YieldOp::create(emit.getBuilder(), location, tensors);
  }

  SymbolsByKey differing(symbols, location);
  SmallVector<Type> types;
  for (auto [first, second] : llvm::zip_equal(yielded[0], yielded[1])) {
    Shape shape = getShape(first);
    for (auto [size, other] : llvm::zip(shape, getShape(second)))
      if (size != other)
        size = differing.get(toString({size, other}));
    types.push_back(getTensorType(shape, getElementType(first)));
  }
  auto op = IfOp::create(emit.getBuilder(), location, types, condition);
  op.getThenRegion().takeBody(then.region);
  op.getElseRegion().takeBody(otherwise.region);

  Tensors tensors(op.getResults());
  ArrayRef<Value> rest = tensors;
  NamedValues results;
  for (const Passage &passage : passages)
    results.push_back(passage.restore(rest));
  return results;
}

std::optional<Tensors> buildIf(Node &node, Emitter &emit, Value condition,
                               Branch then, Branch otherwise) {
  if (!(condition = toFlag(emit, condition)))
    return std::nullopt;
  if (std::optional<bool> known = getKnownFlag(condition))
    return *known ? then() : otherwise();

  Symbols &symbols = node.getSymbols();
  size_t firstInner = symbols.count();
  Arm arms[2];
  for (auto [arm, branch] : llvm::zip(arms, std::array{then, otherwise})) {
    Symbols::Nesting nesting(symbols, arm.region);
    std::optional<Tensors> tensors = branch();
    if (!tensors || llvm::is_contained(*tensors, Value()))
      return std::nullopt;
    for (Value tensor : *tensors)
      arm.results.push_back({.tensor = tensor});
  }
  std::optional<NamedValues> results = joinArms(
      node.getLoc(), emit, symbols, firstInner, condition, arms[0], arms[1]);
  if (!results)
    return std::nullopt;
  return Tensors(llvm::map_range(*results, std::mem_fn(&NamedValue::tensor)));
}

void inlineArm(OpBuilder &builder, Arm &arm) {
  for (Block &block : arm.region)
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               block.getOperations());
}

LogicalResult requireFlag(Location location, Emitter &emit, Symbols &symbols,
                          Value condition, bool wanted, const Twine &message,
                          const Twine &warning) {
  OpBuilder &builder = emit.getBuilder();
  if (!(condition = toFlag(emit, condition)))
    return failure();
  Size flag =
      symbols.readCount(location, emit.cast(condition, builder.getI64Type()));
  // Braces in a quoted error are not places for values.
  std::string text = llvm::join(llvm::split(message.str(), "{}"), "{ }");
  auto check = RequireOp::create(builder, location, Relation::Equal,
                                 Shape{flag, wanted ? 1 : 0}, text);
  check->setAttr(refusalAttrName, builder.getStringAttr(warning));
  return success();
}

static double weighRefusals(Region &region) {
  double weight = 0;
  for (Operation &op : region.getOps()) {
    weight += op.hasAttr(refusalAttrName) ? 1 : 0;
    for (Region &inner : op.getRegions())
      weight += weighRefusals(inner) / 2;
  }
  return weight;
}

double weighRefusals(Arm &arm) { return weighRefusals(arm.region); }

void warnOfRefusals(Operation *function) {
  function->walk([](RequireOp check) {
    auto warning =
        cast_if_present<StringAttr>(check->removeAttr(refusalAttrName));
    if (warning && !warning.empty())
      emitWarning(check.getLoc()) << warning.getValue();
  });
}

} // namespace rabbet::onnx
