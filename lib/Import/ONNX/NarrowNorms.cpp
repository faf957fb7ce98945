// Norms are spelled in too many ways to list, so this follows the data. A sum
// or a mean is a statistic, and so is what follows from statistics and
// parameters alone. One that rests on squares is a spread. A norm is its
// spreads, the ops that apply them, and the steps from its input to those.

#include "NarrowNorms.h"

#include "Emitter.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "rabbet/Dialect/Graph/Transforms/ConstantQuery.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static bool isNarrow(Value tensor) {
  return isa<Float16Type, BFloat16Type>(getElementType(tensor));
}

static bool isSum(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce && (reduce.getReduction() == Reduction::Sum ||
                    reduce.getReduction() == Reduction::Mean);
}

/// Whether `op` would mean the same on wider floats. The cast with which an
/// importer ends its node's formula does; one that the model asks for does not.
static bool canWiden(Operation *op) {
  if (auto cast = dyn_cast<CastOp>(op))
    return isNarrow(cast.getInput())
               ? getElementType(cast).isF32()
               : getElementType(cast.getInput()).isF32() && isNarrow(cast) &&
                     cast.getInput().getLoc() == cast.getLoc();
  auto fusible = dyn_cast<FusionOpInterface>(op);
  return fusible && !isa<BitcastOp>(op) &&
         (fusible.getFusionKind() == FusionKind::Elementwise ||
          isa<ReshapeOp, BroadcastOp, TransposeOp>(op) || isSum(op));
}

/// What `value` was before it was moved, or shifted or scaled by one number;
/// null if it comes about otherwise.
static Value getUnadjusted(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<CastOp, ReshapeOp, TransposeOp>(op))
    return op->getOperand(0);
  if (!isa_and_present<AddOp, MulOp, DivOp, MaxOp>(op) ||
      op->getOperand(0) == op->getOperand(1))
    return {};
  auto isScalar = [&](unsigned operand) {
    return product(getShape(op->getOperand(operand))) == 1;
  };
  if (isScalar(1))
    return op->getOperand(0);
  return isScalar(0) && !isa<DivOp>(op) ? op->getOperand(1) : Value();
}

static bool isSquare(Value value) {
  // A bound keeps the time linear in a model that is one long chain.
  constexpr int maxSteps = 16;
  for (int step = 0; step < maxSteps && getUnadjusted(value); ++step)
    value = getUnadjusted(value);
  if (auto power = value.getDefiningOp<PowOp>()) {
    Value exponent = power.getRhs();
    while (isa_and_present<CastOp, ReshapeOp>(exponent.getDefiningOp()))
      exponent = exponent.getDefiningOp()->getOperand(0);
    return evaluateSizes(exponent) == Shape{2};
  }
  auto product = value.getDefiningOp<MulOp>();
  return product && product.getLhs() == product.getRhs();
}

static bool readsAny(Operation *op, const DenseSet<Value> &values) {
  return llvm::any_of(op->getOperands(),
                      [&](Value operand) { return values.contains(operand); });
}

namespace {
class NormFinder {
public:
  /// `ops` can all be widened, and producers come first.
  DenseSet<Operation *> findMembers(ArrayRef<Operation *> ops) {
    for (Operation *op : ops)
      classify(op);
    DenseSet<Operation *> members;
    auto isMember = [&](Operation *op) { return members.contains(op); };
    for (Operation *op : llvm::reverse(ops))
      if (spreads.contains(op->getResult(0)) || readsAny(op, spreads) ||
          (llvm::any_of(op->getUsers(), isMember) && isInnerStep(op)))
        members.insert(op);
    return members;
  }

private:
  /// Such as an epsilon, a count or the norm's weights.
  bool isParameter(Value value) {
    return product(getShape(value)) == 1 || constants.isConstant(value);
  }

  void classify(Operation *op) {
    auto isNoData = [&](Value operand) {
      return statistics.contains(operand) || isParameter(operand);
    };
    if (!isSum(op) && !(readsAny(op, statistics) &&
                        llvm::all_of(op->getOperands(), isNoData)))
      return;
    statistics.insert(op->getResult(0));
    if (readsAny(op, spreads) || (isSum(op) && isSquare(op->getOperand(0))))
      spreads.insert(op->getResult(0));
  }

  /// Whether `op`, which a norm reads, is part of it rather than its input.
  bool isInnerStep(Operation *op) {
    Value result = op->getResult(0);
    if (statistics.contains(result) || readsAny(op, statistics) ||
        isSquare(result) || isa<CastOp>(op))
      return true;
    // Some models apply the weights before they divide.
    return isa<MulOp>(op) && result.hasOneUse() &&
           llvm::any_of(op->getOperands(),
                        [&](Value operand) { return isParameter(operand); });
  }

  ConstantQuery constants;
  DenseSet<Value> statistics, spreads;
};
} // namespace

/// Makes `op` calculate in float32. `unrounded` leads from the narrow results
/// of the ops before it to their wide ones, and gains that of `op`.
static void widen(Operation *op, DenseMap<Value, Value> &unrounded) {
  OpBuilder builder(op);
  Emitter emit(builder, op->getLoc());
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands)
    operand =
        unrounded.contains(operand) ? unrounded[operand] : emit.widen(operand);

  Value result = op->getResult(0);
  if (isa<CastOp>(op)) {
    if (isNarrow(result))
      unrounded[result] = operands.front();
    else
      result.replaceAllUsesWith(operands.front());
    return;
  }
  op->setOperands(operands);
  if (!isNarrow(result))
    return;
  Type narrow = getElementType(result);
  result.setType(getTensorType(getShape(result), builder.getF32Type()));
  builder.setInsertionPointAfter(op);
  Value rounded = emit.cast(result, narrow);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
  unrounded[rounded] = result;
}

void widenNarrowNorms(Operation *function) {
  SmallVector<Operation *> ops;
  function->walk([&](Operation *op) {
    if (canWiden(op))
      ops.push_back(op);
  });
  DenseSet<Operation *> members = NormFinder().findMembers(ops);
  DenseMap<Value, Value> unrounded;
  for (Operation *op : ops)
    if (members.contains(op))
      widen(op, unrounded);
}

} // namespace rabbet::onnx
