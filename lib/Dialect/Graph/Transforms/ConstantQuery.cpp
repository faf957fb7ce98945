#include "rabbet/Dialect/Graph/Transforms/ConstantQuery.h"

#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

static bool hasSymbols(NamedAttribute attribute) {
  auto sizes = dyn_cast<SizesAttr>(attribute.getValue());
  return sizes &&
         !llvm::all_of(sizes.getValue(), std::mem_fn(&Size::isConstant));
}

/// Whether `op` is constant provided that the ops before it are.
static bool addsNothingVariable(Operation *op) {
  return isa<ShapeOpInterface>(op) &&
         cast<ShapedType>(op->getResult(0).getType()).hasStaticShape() &&
         llvm::none_of(op->getOperands(), llvm::IsaPred<BlockArgument>) &&
         llvm::none_of(op->getAttrDictionary(), hasSymbols);
}

bool ConstantQuery::isConstant(Value value) {
  Operation *root = value.getDefiningOp();
  if (!root)
    return false;
  // A model can be deeper than the call stack.
  SmallVector<Operation *> pending = {root};
  while (!pending.empty()) {
    Operation *op = pending.back();
    if (answers.contains(op)) {
      pending.pop_back();
      continue;
    }
    if (!addsNothingVariable(op)) {
      answers[op] = false;
      continue;
    }
    bool constant = true;
    size_t depth = pending.size();
    for (Value operand : op->getOperands()) {
      auto answer = answers.find(operand.getDefiningOp());
      if (answer == answers.end())
        pending.push_back(operand.getDefiningOp());
      else
        constant &= answer->second;
    }
    if (pending.size() == depth)
      answers[op] = constant;
  }
  return answers.lookup(root);
}
