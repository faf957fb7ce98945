#include "Regions.h"

#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Target/ModuleTargets.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace rabbet::placement {

/// A codegen may need such a value, as for the bound of a clip.
static bool isLiteral(Value value) {
  auto constant = value.getDefiningOp<graph::ConstantOp>();
  return constant && (constant.getValue().getNumElements() == 1 ||
                      graph::getSplatValue(value));
}

static OpList collectOps(const Part &part) {
  OpList ops;
  Builder builder(part.units.front().ops.front());
  for (auto [index, unit] : llvm::enumerate(part.units)) {
    llvm::append_range(ops, unit.ops);
    if (unit.pattern.empty())
      continue;
    ArrayAttr mark = builder.getArrayAttr(
        {builder.getStringAttr(unit.pattern),
         builder.getI64IntegerAttr(static_cast<int64_t>(index))});
    for (Operation *op : unit.ops)
      op->setAttr(compositeAttrName, mark);
  }
  return ops;
}

/// Gives `body` its own copy or argument for each value from outside. Returns
/// the values that the arguments stand for.
static SmallVector<Value> isolate(Block &body, ArrayRef<Operation *> ops) {
  SmallVector<Value> inputs;
  llvm::MapVector<Value, Value> inner;
  OpBuilder builder(ops.front());
  for (Operation *op : ops) {
    for (OpOperand &operand : op->getOpOperands()) {
      Value outer = operand.get();
      if (outer.getParentBlock() == &body)
        continue;
      Value &value = inner[outer];
      if (!value && isLiteral(outer)) {
        value = builder.clone(*outer.getDefiningOp())->getResult(0);
      } else if (!value) {
        value = body.addArgument(outer.getType(), builder.getUnknownLoc());
        inputs.push_back(outer);
      }
      operand.set(value);
    }
  }
  for (Value outer : inner.keys())
    if (outer.use_empty() && isLiteral(outer))
      outer.getDefiningOp()->erase();
  return inputs;
}

static func::FuncOp outlinePart(const Part &part, func::FuncOp caller,
                                const Twine &name, SymbolTable &symbols) {
  OpList ops = collectOps(part);
  OpBuilder builder(caller);
  Location location = builder.getFusedLoc(
      llvm::map_to_vector(ops, std::mem_fn(&Operation::getLoc)));
  auto region = func::FuncOp::create(builder, location, name.str(),
                                     builder.getFunctionType({}, {}));
  symbols.insert(region);
  region.setPrivate();
  region->setAttr(tir::targetAttrName,
                  getTargetsAttr({*part.target}, builder.getContext())[0]);

  // Until the results are known, the terminator holds the call's place.
  builder.setInsertionPoint(ops.back());
  auto terminator = func::ReturnOp::create(builder, location);
  builder.setInsertionPoint(terminator);
  Block *body = region.addEntryBlock();
  for (Operation *op : ops)
    op->moveBefore(body, body->end());
  SmallVector<Value> inputs = isolate(*body, ops);

  auto isOutside = [&](OpOperand &use) {
    return use.getOwner()->getBlock() != body;
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    if (llvm::any_of(op->getUses(), isOutside))
      results.push_back(op->getResult(0));
  region.setFunctionType(builder.getFunctionType(
      body->getArgumentTypes(), ValueRange(results).getTypes()));
  auto call = func::CallOp::create(builder, location, region, inputs);
  for (auto [result, returned] : llvm::zip_equal(results, call.getResults()))
    result.replaceUsesWithIf(returned, isOutside);
  terminator->moveBefore(body, body->end());
  terminator->setOperands(results);
  return region;
}

/// Moves ops up only as far as their users need. Upstream's
/// `sortTopologically` takes quadratic time on long chains.
static void restoreOrder(Block &block) {
  DenseSet<Operation *> seen;
  SmallVector<std::pair<Operation *, unsigned>> path;
  for (Operation *root : OpList(llvm::make_pointer_range(block))) {
    if (seen.insert(root).second)
      path.emplace_back(root, 0);
    while (!path.empty()) {
      auto [op, index] = path.back();
      if (index == op->getNumOperands()) {
        op->remove();
        block.push_back(op);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      Operation *producer = op->getOperand(index).getDefiningOp();
      if (producer && seen.insert(producer).second)
        path.emplace_back(producer, 0);
    }
  }
}

SmallVector<func::FuncOp> outline(func::FuncOp function, ArrayRef<Part> parts) {
  if (parts.empty())
    return {};
  SymbolTable symbols(function->getParentOp());
  DenseMap<const Target *, unsigned> counts;
  SmallVector<func::FuncOp> regions;
  for (const Part &part : parts)
    regions.push_back(outlinePart(part, function,
                                  part.target->getKind().name + "_" +
                                      Twine(counts[part.target]++),
                                  symbols));
  restoreOrder(function.front());
  return regions;
}

} // namespace rabbet::placement
