#include "Workgroup.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::opencl;

Value opencl::isBelow(Emitter &e, Index at, Index end, int64_t step) {
  return end.getKnownDivisor() % step == 0 ? Value() : e.less(at, end);
}

Index Workgroup::getItem(Emitter &e) const {
  return size == 1 ? 0 : e.index(gpu::LaunchOp(launch).getThreadIds().x);
}

Value Workgroup::allocate(Type elementType, int64_t count) const {
  auto space = gpu::AddressSpaceAttr::get(elementType.getContext(),
                                          gpu::AddressSpace::Workgroup);
  return gpu::LaunchOp(launch).addWorkgroupAttribution(
      MemRefType::get(count, elementType, AffineMap(), space),
      launch->getLoc());
}

void Workgroup::barrier(Emitter &e) const {
  if (size > 1)
    e.emit<gpu::BarrierOp>();
}

void Workgroup::forEach(Emitter &e, Position extents,
                        function_ref<void(Position)> body) const {
  if (size == 1 && !extents.empty())
    return e.loop(extents.front(), [&](Index outer) {
      forEach(e, extents.drop_front(), [&](Position inner) {
        Indices position{outer};
        llvm::append_range(position, inner);
        body(position);
      });
    });
  // Every item makes the same number of trips, which lets drivers unroll.
  Index count = tir::product(extents);
  e.loop(0, count, size, [&](Index first) {
    Index at = first + getItem(e);
    e.when(isBelow(e, at, count, size),
           [&] { body(delinearize(at, extents)); });
  });
}

/// Reduces in two rounds, each with its own local memory. A later reduction can
/// then start writing without a barrier before it.
Value Workgroup::reduce(Emitter &e, Value own,
                        function_ref<Value(Value, Value)> combine) const {
  if (size == 1)
    return own;
  auto combineAll = [&](Value buffer, Index first, int64_t end, int64_t step) {
    return e.loop(step, end, step, e.load(buffer, first),
                  [&](Index next, ValueRange partial) -> Values {
                    return {combine(partial[0], e.load(buffer, first + next))};
                  })[0];
  };
  int64_t teams = int64_t{1} << llvm::Log2_64(size) / 2;
  Value ofItems = allocate(own.getType(), size);
  Value ofTeams = allocate(own.getType(), teams);
  Index item = getItem(e);
  e.store(own, ofItems, item);
  barrier(e);
  e.when(e.less(item, teams), [&] {
    e.store(combineAll(ofItems, item, size, teams), ofTeams, item);
  });
  barrier(e);
  return combineAll(ofTeams, 0, teams, 1);
}

void opencl::launchGroups(
    Emitter &e, Position extents, int64_t items,
    function_ref<void(const Workgroup &, Position)> body) {
  Index groups = tir::product(extents);
  if (groups == 0)
    return;
  Values sizes = e.values({groups, items, 1});
  Value one = sizes.back();
  auto launch = e.emit<gpu::LaunchOp>(sizes[0], one, one, sizes[1], one, one);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(&launch.getBody().front());
  body({launch, items}, delinearize(e.index(launch.getBlockIds().x), extents));
  e.emit<gpu::TerminatorOp>();
}

void opencl::launchItems(Emitter &e, const Device &device, Position extents,
                         function_ref<void(Position)> body) {
  Index count = tir::product(extents);
  if (device.groupItems == 1) {
    Index share = max(ceilDiv(count, device.tasks), 1);
    return launchGroups(
        e, ceilDiv(count, share), 1, [&](const Workgroup &, Position task) {
          Index first = task[0] * share;
          e.loop(first, min(first + share, count), 1,
                 [&](Index at) { body(delinearize(at, extents)); });
        });
  }
  int64_t items = device.groupItems;
  launchGroups(e, ceilDiv(count, items), items,
               [&](const Workgroup &group, Position number) {
                 Index at = number[0] * items + group.getItem(e);
                 e.when(isBelow(e, at, count, items),
                        [&] { body(delinearize(at, extents)); });
               });
}
