#include "Nest.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::opencl;

Nest::Nest(Emitter &e, scf::ParallelOp loop, int64_t maxWidth)
    : e(e), loop(loop), extents(e.indices(loop.getUpperBound())) {
  if (!tir::countsFromZero(loop))
    for (auto [extent, low, step] :
         llvm::zip(extents, loop.getLowerBound(), loop.getStep()))
      extent = ceilDiv(max(extent - e.index(low), 0), e.index(step));
  width = chooseWidth(maxWidth);
}

int64_t Nest::chooseWidth(int64_t most) {
  Block &body = *loop.getBody();
  if (!tir::countsFromZero(loop) ||
      !tir::canWiden(body,
                     tir::findDependents(body, body.getArguments().back())))
    return 1;
  // A tail doubles the code, which only a long or unknown extent is worth.
  Index extent = extents.back();
  int64_t lanes = getDividingWidth(extent, most);
  if (lanes < 4 && extent.getConstant().value_or(INT64_MAX) > 4 * most)
    lanes = most;
  for (; lanes > 1; lanes /= 2)
    if (suitsVectors(e, [&](Emitter &trial) {
          Values position = loop.getInductionVars();
          position.back() = trial.value(trial.index(position.back()) * lanes);
          return widenBody(trial, position, lanes);
        }))
      break;
  return lanes;
}

Indices Nest::getSteps() const {
  Indices steps = extents;
  steps.back() = ceilDiv(steps.back(), width);
  return steps;
}

Values Nest::widenBody(Emitter &emitter, ValueRange position, int64_t lanes) {
  tir::Widener widener(emitter, lanes);
  Block &body = *loop.getBody();
  for (auto [scalar, at] : llvm::zip(body.getArguments().drop_back(), position))
    widener.bindUniform(scalar, at);
  widener.bindLanes(body.getArguments().back(), emitter.index(position.back()));
  widener.emit(body);
  Values reduced;
  for (Value operand : body.getTerminator()->getOperands())
    reduced.push_back(widener.getVector(operand));
  return reduced;
}

/// Copies `block` with other arguments, and gives its terminator's operands.
static Values inlineBlock(Emitter &e, Block &block, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    e.clone(op, mapping);
  Values results;
  for (Value operand : block.getTerminator()->getOperands())
    results.push_back(mapping.lookupOrDefault(operand));
  return results;
}

Values Nest::emitScalarBody(Position position) {
  Values counters;
  for (auto [at, low, step] :
       llvm::zip(position, loop.getLowerBound(), loop.getStep()))
    counters.push_back(e.value(e.index(low) + at * e.index(step)));
  return inlineBlock(e, *loop.getBody(), counters);
}

Values Nest::emitBody(Position position) {
  return width == 1 ? emitScalarBody(position)
                    : widenBody(e, e.values(position), width);
}

void Nest::emitStep(Position step) {
  Indices position(step);
  Index first = position.back() = step.back() * width;
  Index count = countLanes(first, extents.back(), width);
  e.when(
      e.equal(count, width), [&] { emitBody(position); },
      [&] {
        e.loop(count, [&](Index lane) {
          position.back() = first + lane;
          emitScalarBody(position);
        });
      });
}

/// The one op of the loop's one reduction, if it has an identity and local
/// memory can hold its type.
static Operation *findCombiner(scf::ParallelOp loop) {
  if (loop.getNumReductions() != 1 || loop.getNumLoops() != 1)
    return nullptr;
  Block &block = loop.getBody()->getTerminator()->getRegion(0).front();
  Value result = block.getTerminator()->getOperand(0);
  Operation *op = result.getDefiningOp();
  bool isSimple = op && llvm::equal(op->getOperands(), block.getArguments()) &&
                  result.getType().isIntOrFloat() &&
                  !result.getType().isInteger(1);
  return isSimple && arith::getNeutralElement(op) ? op : nullptr;
}

Values Nest::emitShared(const Workgroup &group) {
  if (Operation *combiner = findCombiner(loop))
    return {emitSharedReduction(group, combiner)};
  if (loop.getNumReductions() != 0)
    return emitReductionsInOrder();
  group.forEach(e, getSteps(), [&](Position step) { emitStep(step); });
  return {};
}

/// For reductions that items cannot share: each item runs the whole loop.
Values Nest::emitReductionsInOrder() {
  auto step = [&](Index at, ValueRange partial) {
    Values next = emitScalarBody(delinearize(at, extents));
    for (auto [value, before, region] : llvm::zip(
             next, partial, loop.getBody()->getTerminator()->getRegions()))
      value = inlineBlock(e, region.front(), {before, value})[0];
    return next;
  };
  return e.loop(0, tir::product(extents), 1, loop.getInitVals(), step);
}

Value Nest::emitSharedReduction(const Workgroup &group, Operation *combiner) {
  auto combine = [&](Value lhs, Value rhs) -> Value {
    OperationState state(combiner->getLoc(), combiner->getName(), {lhs, rhs},
                         lhs.getType());
    return e.create(state)->getResult(0);
  };
  Index item = group.getItem(e);
  Index whole = extents[0] / width;
  Value identity = e.constant(*arith::getNeutralElement(combiner));
  Value lanes =
      e.loop(item, whole, group.getSize(), splat(e, identity, width),
             [&](Index step, ValueRange partial) -> Values {
               return {combine(partial[0], emitBody(step * width)[0])};
             })[0];

  Values parts;
  for (int64_t lane = 0; lane < width; ++lane)
    parts.push_back(getLane(e, lanes, lane));
  for (int64_t half = width / 2; half > 0; half /= 2)
    for (int64_t lane = 0; lane < half; ++lane)
      parts[lane] = combine(parts[lane], parts[lane + half]);
  Value own = parts[0];
  if (extents[0].getKnownDivisor() % width != 0)
    own = e.loop(whole * width + item, extents[0], group.getSize(), own,
                 [&](Index at, ValueRange partial) -> Values {
                   return {combine(partial[0], emitScalarBody(at)[0])};
                 })[0];
  return combine(loop.getInitVals()[0], group.reduce(e, own, combine));
}
