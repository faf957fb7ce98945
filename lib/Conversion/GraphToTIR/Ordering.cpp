// Ops whose elements must be worked out in order: running totals and sorts.

#include "KernelBuilder.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::graph;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using tir::Index;
using tir::Indices;
using tir::Values;

/// Calls `body` with the first position of each line of `tensor` along `axis`.
static void forEachLine(KernelBuilder &k, Value tensor, size_t axis,
                        function_ref<void(Indices)> body) {
  Indices others = k.sizes(tensor);
  others[axis] = 1;
  k.e.parallel(others, [&](Position start) { body(Indices(start)); });
}

namespace {
/// The state of a running total, in one or two numbers.
class Total {
public:
  Total(tir::Emitter &e, CumulateOp op)
      : e(e), cumulation(op.getCumulation()),
        elementType(op.getType().getElementType()),
        type(getCalculationType(elementType)) {}

  Values start() {
    if (cumulation == Cumulation::LogSumExp)
      return {e.number(type, -INFINITY), e.number(type, 0)};
    return {emitIdentity(e, getReduction(), elementType)};
  }

  Values add(ValueRange state, Value element) {
    if (cumulation != Cumulation::LogSumExp)
      return {emitCombine(e, getReduction(), elementType, state[0], element)};
    // The sum is relative to the peak so far. A NaN stays in both.
    Value peak = e.emit<arith::MaximumFOp>(state[0], element);
    auto getShare = [&](Value part) -> Value {
      Value share = e.emit<math::ExpOp>(e.emit<arith::SubFOp>(part, peak));
      Value isPeak = e.emit<arith::CmpFOp>(CmpFPredicate::OEQ, part, peak);
      return e.emit<arith::SelectOp>(isPeak, e.number(type, 1), share);
    };
    Value earlier = e.emit<arith::MulFOp>(state[1], getShare(state[0]));
    return {peak, e.emit<arith::AddFOp>(earlier, getShare(element))};
  }

  Value get(ValueRange state) {
    if (cumulation != Cumulation::LogSumExp)
      return state[0];
    return e.emit<arith::AddFOp>(state[0], e.emit<math::LogOp>(state[1]));
  }

private:
  Reduction getReduction() const {
    return cumulation == Cumulation::Sum ? Reduction::Sum : Reduction::Product;
  }

  tir::Emitter &e;
  Cumulation cumulation;
  Type elementType, type;
};

/// Sorts one line with a heap, which needs no memory but the result's. The heap
/// holds the best positions so far, with the one that comes last at its root.
class LineSorter {
public:
  LineSorter(KernelBuilder &k, ArgsortOp op, Indices start)
      : k(k), e(k.e), op(op), start(std::move(start)) {}

  void run() {
    Index count = k.sizes(op.getResult())[op.getAxis()];
    Index length = k.sizes(op.getInput())[op.getAxis()];
    e.when(e.less(0, count), [&] {
      e.loop(count, [&](Index done) {
        Index slot = count - 1 - done;
        sink(slot, slot, count);
      });
      e.loop(count, length, 1, [&](Index position) {
        e.when(precedes(position, get(0)), [&] { sink(position, 0, count); });
      });
      e.loop(1, count, 1, [&](Index done) {
        Index last = count - done, displaced = get(last);
        set(last, get(0));
        sink(displaced, 0, last);
      });
    });
  }

private:
  Indices along(Index position) {
    Indices at = start;
    at[op.getAxis()] = position;
    return at;
  }

  Index get(Index slot) {
    return e.index(e.emit<arith::IndexCastOp>(e.getIndexType(),
                                              k.readResult(along(slot))));
  }

  void set(Index slot, Index position) {
    k.finish(along(slot),
             e.emit<arith::IndexCastOp>(e.getI64Type(), e.value(position)));
  }

  Value isLess(Value lhs, Value rhs) {
    Type type = op.getInput().getType().getElementType();
    if (type.isInteger())
      return e.emit<arith::CmpIOp>(
          type.isUnsignedInteger() ? CmpIPredicate::ult : CmpIPredicate::slt,
          lhs, rhs);
    Value isNumber = e.emit<arith::CmpFOp>(CmpFPredicate::OEQ, lhs, lhs);
    return e.both(isNumber,
                  e.emit<arith::CmpFOp>(CmpFPredicate::ULT, lhs, rhs));
  }

  /// Positions break ties, which makes the sort stable.
  Value precedes(Index first, Index second) {
    Value lhs = k.read(op.getInput(), along(first));
    Value rhs = k.read(op.getInput(), along(second));
    if (op.getDescending())
      std::swap(lhs, rhs);
    Value isEarlier = e.less(first, second);
    Value isNoLater = e.emit<arith::XOrIOp>(isLess(rhs, lhs),
                                            e.constant(e.getBoolAttr(true)));
    Value winsTie = e.both(isEarlier, isNoLater);
    return e.emit<arith::OrIOp>(isLess(lhs, rhs), winsTie);
  }

  /// Puts `position` in the empty `slot` of a heap of `size`, or below it.
  void sink(Index position, Index slot, Index size) {
    SmallVector<Type> types(2, e.getIndexType());
    auto loop = e.emit<scf::WhileOp>(types, e.value(slot), nullptr, nullptr);
    {
      OpBuilder::InsertionGuard guard(e);
      e.setInsertionPointToEnd(loop.getBeforeBody());
      Index hole = e.index(loop.getBeforeArguments()[0]), left = hole * 2 + 1;
      Value hasChild = e.less(left, size);
      Index child = e.index(e.choose(
          hasChild, e.getIndexType(),
          [&] {
            Index right = min(left + 1, size - 1), first = get(left);
            return e.value(e.select(precedes(first, get(right)), right, left));
          },
          [&] { return e.value(hole); }));
      Value goesOn = e.choose(
          hasChild, e.getI1Type(),
          [&] { return precedes(position, get(child)); },
          [&] { return hasChild; });
      e.emit<scf::ConditionOp>(goesOn, e.values({hole, child}));

      e.setInsertionPointToEnd(loop.getAfterBody());
      Indices slots = e.indices(loop.getAfterArguments());
      set(slots[0], get(slots[1]));
      e.emit<scf::YieldOp>(e.value(slots[1]));
    }
    set(e.index(loop.getResult(0)), position);
  }

  KernelBuilder &k;
  tir::Emitter &e;
  ArgsortOp op;
  Indices start;
};
} // namespace

static void emit(KernelBuilder &k, CumulateOp op) {
  Index length = k.sizes(op.getInput())[op.getAxis()];
  Total total(k.e, op);
  forEachLine(k, op.getInput(), op.getAxis(), [&](Indices at) {
    k.e.loop(0, length, 1, total.start(), [&](Index done, ValueRange before) {
      at[op.getAxis()] = op.getReverse() ? length - 1 - done : done;
      Values after = total.add(before, k.read(op.getInput(), at));
      k.finish(at, total.get(op.getExclusive() ? before : ValueRange(after)));
      return after;
    });
  });
}

static void emit(KernelBuilder &k, ArgsortOp op) {
  forEachLine(k, op.getResult(), op.getAxis(), [&](Indices start) {
    LineSorter(k, op, std::move(start)).run();
  });
}

bool rabbet::emitOrdering(KernelBuilder &k, Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<ArgsortOp, CumulateOp>([&](auto known) {
        emit(k, known);
        return true;
      })
      .Default(false);
}
