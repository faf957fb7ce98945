#include "Slots.h"

using namespace mlir;
using namespace rabbet;

/// Numbers the ops in post-order: the order in which they would end if each
/// loop ran once.
using Times = DenseMap<Operation *, size_t>;

/// A slot lives until the end of the last op of its block that uses its memory,
/// so one from outside a loop outlives every trip.
static size_t findDeath(tir::SlotOp slot, const Times &times) {
  size_t death = times.at(slot);
  SetVector<Value> names;
  names.insert(slot);
  for (size_t next = 0; next < names.size(); ++next) {
    for (Operation *user : names[next].getUsers()) {
      Operation *step = slot->getBlock()->findAncestorOpInBlock(*user);
      death = std::max(death, times.at(step));
      for (Operation *op : {user, step})
        for (Value result : op->getResults())
          if (isa<arith::SelectOp>(op) || isa<MemRefType>(result.getType()))
            names.insert(result);
    }
  }
  return death;
}

void tir::numberSlots(func::FuncOp function) {
  Times times;
  SmallVector<SlotOp> slots;
  function.walk([&](Operation *op) {
    times.try_emplace(op, times.size());
    if (auto slot = dyn_cast<SlotOp>(op))
      slots.push_back(slot);
  });

  // By number.
  SmallVector<size_t> deaths;
  for (SlotOp slot : slots) {
    size_t birth = times.at(slot);
    size_t *free =
        llvm::find_if(deaths, [&](size_t death) { return death < birth; });
    if (free == deaths.end())
      free = &deaths.emplace_back();
    *free = findDeath(slot, times);
    OpBuilder builder(slot);
    slot.replaceAllUsesWith(arith::ConstantIndexOp::create(
                                builder, slot.getLoc(), free - deaths.begin())
                                .getResult());
    slot.erase();
  }
}
