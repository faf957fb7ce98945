// From the innermost outwards, each branch and loop gets a further result for
// each tensor that is wanted from it. No op that is added names a node.

#include "Exports.h"

#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/ControlFlow.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::measure {
namespace {

class Exporter {
public:
  explicit Exporter(func::FuncOp model)
      : model(model), builder(model), location(builder.getUnknownLoc()) {}

  SmallVector<Value> run(ValueRange tensors) {
    // An op stands in for each, since branches and loops are replaced.
    for (Value tensor : tensors) {
      builder.setInsertionPoint(tensor.getParentBlock()->getTerminator());
      wanted[builder.getBlock()].push_back(holders.size());
      holders.push_back(hold(tensor, builder.getBlock() != &model.front()));
    }
    model.walk([&](Operation *op) {
      if (auto branch = dyn_cast<IfOp>(op))
        extend(branch);
      else if (auto loop = dyn_cast<LoopOp>(op))
        extend(loop);
    });
    SmallVector<Value> results;
    for (Value holder : holders) {
      results.push_back(holder.getDefiningOp()->getOperand(0));
      holder.getDefiningOp()->erase();
    }
    return results;
  }

private:
  Value hold(Value tensor, bool flatten) {
    Shape shape = getShape(tensor);
    return buildAs<ReshapeOp>(
        builder, location,
        getTensorType(flatten ? Shape{product(shape)} : shape,
                      getElementTypeOrSelf(tensor)),
        tensor);
  }

  Type getGrowingType(Value like) {
    return getTensorType(
        {Size::symbol("rabbet.export:" + std::to_string(symbolCount++))},
        getElementTypeOrSelf(like));
  }

  Value buildEmpty(Value like) {
    Type element = getElementTypeOrSelf(like);
    return buildAs<BroadcastOp>(builder, location,
                                getTensorType({Size(0)}, element),
                                buildScalar(builder, location, element, 0));
  }

  /// `result` is what the block around has of the tensor with that `index`.
  void passOn(size_t index, Value result) {
    builder.setInsertionPoint(result.getParentBlock()->getTerminator());
    wanted[builder.getBlock()].push_back(index);
    holders[index] = hold(result, /*flatten=*/true);
  }

  void extend(IfOp op) {
    SmallVector<Type> types(op.getResultTypes());
    SmallVector<size_t> indices;
    for (Region &branch : op->getRegions()) {
      for (size_t index : wanted.lookup(&branch.front())) {
        indices.push_back(index);
        types.push_back(getGrowingType(holders[index]));
        for (Region &each : op->getRegions()) {
          Operation *yield = each.front().getTerminator();
          builder.setInsertionPoint(yield);
          yield->insertOperands(yield->getNumOperands(),
                                &each == &branch ? holders[index]
                                                 : buildEmpty(holders[index]));
        }
      }
    }
    builder.setInsertionPoint(op);
    auto larger = IfOp::create(builder, op.getLoc(), types, op.getCondition());
    larger.getThenRegion().takeBody(op.getThenRegion());
    larger.getElseRegion().takeBody(op.getElseRegion());
    op->replaceAllUsesWith(larger.getResults().drop_back(indices.size()));
    op.erase();
    for (auto [index, result] :
         llvm::zip(indices, larger.getResults().take_back(indices.size())))
      passOn(index, result);
  }

  /// A tensor of one size is stacked. Any other is appended to a carried one.
  void extend(LoopOp op) {
    llvm::StringSet<> changing;
    op.walk(
        [&](Operation *part) { changing.insert_range(getNewSymbols(part)); });
    Size trips = op.getCondition()
                     ? Size::symbol(op.getCounter())
                     : Size::max(op.getLimitAttr().getValue().front(), 0);

    size_t oldCarried = op.getInitial().size(),
           oldStacks = op.getStacks().size();
    SmallVector<Value> initial(op.getInitial());
    SmallVector<Type> stackTypes(op.getStacks().getTypes());
    SmallVector<size_t> appended, stacked;
    Operation *yield = op.getBody()->getTerminator();
    for (size_t index : wanted.lookup(op.getBody())) {
      Value vector = holders[index];
      Size length = getShape(vector).front();
      bool changes = false;
      length.forEachSymbol(
          [&](StringRef symbol) { changes |= changing.contains(symbol); });
      (changes ? appended : stacked).push_back(index);
      if (!changes) {
        stackTypes.push_back(
            getTensorType({trips, length}, getElementTypeOrSelf(vector)));
        yield->insertOperands(yield->getNumOperands(), vector);
        continue;
      }
      Value earlier =
          op.getBody()->addArgument(getGrowingType(vector), location);
      builder.setInsertionPoint(yield);
      yield->insertOperands(
          yield->getNumOperands() - stackTypes.size(),
          build<ConcatOp>(builder, location, ValueRange{earlier, vector}, 0));
      builder.setInsertionPoint(op);
      initial.push_back(buildEmpty(vector));
    }

    SmallVector<Type> types(op.getBody()->getArgumentTypes());
    types.append(stackTypes);
    builder.setInsertionPoint(op);
    auto larger =
        LoopOp::create(builder, op.getLoc(), types, op.getCounterAttr(),
                       op.getLimitAttr(), op.getCondition(), initial);
    larger.getRegion().takeBody(op.getRegion());
    SmallVector<Value> kept(larger.getResults().take_front(oldCarried));
    llvm::append_range(kept, larger.getStacks().take_front(oldStacks));
    op->replaceAllUsesWith(kept);
    op.erase();
    for (auto [index, result] :
         llvm::zip(appended, larger.getResults().drop_front(oldCarried)))
      passOn(index, result);
    for (auto [index, result] :
         llvm::zip(stacked, larger.getStacks().drop_front(oldStacks)))
      passOn(index, result);
  }

  func::FuncOp model;
  OpBuilder builder;
  Location location;
  /// For each tensor, a reshape of its outermost form so far.
  SmallVector<Value> holders;
  DenseMap<Block *, SmallVector<size_t>> wanted;
  size_t symbolCount = 0;
};

} // namespace

SmallVector<Value> exportTensors(func::FuncOp model, ValueRange tensors) {
  return Exporter(model).run(tensors);
}

} // namespace rabbet::measure
