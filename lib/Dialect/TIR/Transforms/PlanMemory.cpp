// Buffers are packed at nominal sizes, which settles their order in memory. The
// offsets are then arithmetic on the real sizes: right for any, and tight for
// those in about the nominal proportions. Buffers whose sizes become known
// together share an arena.

#include "BufferPacking.h"
#include "Slots.h"
#include "rabbet/Base/Abi.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Dialect/TIR/Transforms/Passes.h"
#include "rabbet/Support/Weights.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace rabbet::tir {
#define GEN_PASS_DEF_PLANMEMORY
#include "rabbet/Dialect/TIR/Transforms/Passes.h.inc"
} // namespace rabbet::tir

using namespace mlir;
using namespace rabbet;

/// What a symbol is taken to be: a typical sequence length.
static constexpr double nominalSymbol = 128;
/// Nominal sizes are cut off here, so that their sums cannot overflow.
static constexpr double maxNominalBytes = 0x1p40;

namespace {

/// Builds arithmetic on byte counts. Constants fold, and saturate as the host
/// function does; equal expressions, as in a model's equal layers, are shared.
class SizeBuilder {
public:
  SizeBuilder(Location location, Operation *before) : b(location, before) {}

  OpFoldResult constant(int64_t value) { return b.getIndexAttr(value); }

  OpFoldResult add(OpFoldResult lhs, OpFoldResult rhs) {
    if (isZeroInteger(lhs))
      return rhs;
    return build<arith::AddIOp>(lhs, rhs, &APInt::sadd_sat);
  }

  OpFoldResult max(OpFoldResult lhs, OpFoldResult rhs) {
    if (isZeroInteger(lhs) || lhs == rhs)
      return rhs;
    if (isZeroInteger(rhs))
      return lhs;
    return build<arith::MaxSIOp>(lhs, rhs, llvm::APIntOps::smax);
  }

  /// The bytes that an allocation takes in the arena; never negative.
  OpFoldResult getAlignedBytes(memref::AllocOp alloc) {
    OpFoldResult bytes = build<arith::MulIOp>(
        getAsOpFoldResult(alloc.getDynamicSizes().front()),
        constant(getElementBytes(alloc.getType().getElementType())),
        &APInt::smul_sat);
    bytes = build<arith::MaxSIOp>(bytes, constant(0), llvm::APIntOps::smax);
    bytes = add(bytes, constant(abi::alignment - 1));
    return build<arith::AndIOp>(
        bytes, constant(-abi::alignment),
        [](const APInt &lhs, const APInt &rhs) { return lhs & rhs; });
  }

  Value materialize(OpFoldResult size) {
    if (auto value = dyn_cast<Value>(size))
      return value;
    Value &known = constants[cast<Attribute>(size)];
    if (!known)
      known = arith::ConstantIndexOp::create(b, *getConstantIntValue(size));
    return known;
  }

private:
  template <typename Op, typename Fold>
  OpFoldResult build(OpFoldResult lhs, OpFoldResult rhs, Fold fold) {
    if (isa<Attribute>(lhs) && isa<Attribute>(rhs))
      return constant(
          std::invoke(fold, getInteger(lhs), getInteger(rhs)).getSExtValue());
    Value left = materialize(lhs);
    Value right = materialize(rhs);
    Value &known = expressions[{TypeID::get<Op>(), left, right}];
    if (!known)
      known = Op::create(b, left, right);
    return known;
  }

  static APInt getInteger(OpFoldResult size) {
    return cast<IntegerAttr>(cast<Attribute>(size)).getValue();
  }

  ImplicitLocOpBuilder b;
  DenseMap<Attribute, Value> constants;
  DenseMap<std::tuple<TypeID, Value, Value>, Value> expressions;
};

/// For each step, where the topmost buffer so far ends.
class Skyline {
public:
  explicit Skyline(SizeBuilder &sizes) : sizes(sizes) {
    heights[0] = sizes.constant(0);
  }

  /// Lays a buffer on top of all that are live with it, and gives its offset.
  OpFoldResult stack(const tir::LiveBuffer &buffer, OpFoldResult bytes) {
    auto first = splitAt(buffer.begin);
    auto last = splitAt(buffer.end);
    OpFoldResult offset = getHighest(first, last);
    heights.erase(std::next(first), last);
    first->second = sizes.add(offset, bytes);
    return offset;
  }

  OpFoldResult getHighest() {
    return getHighest(heights.begin(), heights.end());
  }

private:
  /// A height lasts from its step until the next entry's.
  using Heights = std::map<int64_t, OpFoldResult>;

  Heights::iterator splitAt(int64_t step) {
    return heights.emplace(step, std::prev(heights.upper_bound(step))->second)
        .first;
  }

  OpFoldResult getHighest(Heights::iterator first, Heights::iterator last) {
    DenseSet<void *> seen;
    OpFoldResult highest = sizes.constant(0);
    for (auto &[step, height] : llvm::make_range(first, last))
      if (seen.insert(height.getOpaqueValue()).second)
        highest = sizes.max(highest, height);
    return highest;
  }

  SizeBuilder &sizes;
  Heights heights;
};

} // namespace

using Estimates = DenseMap<Value, double>;

/// What each size in the function comes to when every symbol is nominal.
static Estimates estimateSizes(func::FuncOp function) {
  Estimates sizes;
  function.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
      return;
    double size = nominalSymbol;
    if (auto constant = getConstantIntValue(op->getResult(0)))
      size = static_cast<double>(*constant);
    if (op->getNumOperands() == 2) {
      double lhs = sizes.lookup_or(op->getOperand(0), nominalSymbol);
      double rhs = sizes.lookup_or(op->getOperand(1), nominalSymbol);
      size = TypeSwitch<Operation *, double>(op)
                 .Case([&](arith::AddIOp) { return lhs + rhs; })
                 .Case([&](arith::SubIOp) { return lhs - rhs; })
                 .Case([&](arith::MulIOp) { return lhs * rhs; })
                 .Case([&](arith::MinSIOp) { return std::min(lhs, rhs); })
                 .Case([&](arith::MaxSIOp) { return std::max(lhs, rhs); })
                 .Case<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivSIOp>(
                     [&](auto) { return lhs / std::max(rhs, 1.0); })
                 .Default(size);
    }
    sizes[op->getResult(0)] =
        std::clamp(size, -maxNominalBytes, maxNominalBytes);
  });
  return sizes;
}

/// A step is an op of the block. A buffer lives from its first use to its last,
/// counting the uses of whatever may be another name for it.
static SmallVector<tir::LiveBuffer>
findLifetimes(Block &block, ArrayRef<memref::AllocOp> allocs,
              const Estimates &sizes) {
  DenseMap<Operation *, int64_t> steps;
  for (Operation &op : block)
    if (op.getNumRegions() != 0 || !isMemoryEffectFree(&op))
      steps.try_emplace(&op, steps.size());

  SmallVector<tir::LiveBuffer> buffers;
  for (memref::AllocOp alloc : allocs) {
    int64_t begin = INT64_MAX, end = steps.lookup(alloc) + 1;
    SetVector<Value> names;
    names.insert(alloc);
    for (size_t next = 0; next < names.size(); ++next) {
      for (Operation *user : names[next].getUsers()) {
        Operation *step = block.findAncestorOpInBlock(*user);
        if (auto found = steps.find(step); found != steps.end()) {
          begin = std::min(begin, found->second);
          end = std::max(end, found->second + 1);
        }
        for (Value result : step->getResults())
          if (isa<MemRefType>(result.getType()))
            names.insert(result);
      }
    }
    double bytes =
        sizes.lookup_or(alloc.getDynamicSizes().front(), nominalSymbol) *
        static_cast<double>(getElementBytes(alloc.getType().getElementType()));
    auto nominal =
        static_cast<uint64_t>(std::clamp(bytes, 1.0, maxNominalBytes));
    buffers.push_back(
        {std::min(begin, end - 1), end,
         static_cast<int64_t>(llvm::alignTo(nominal, abi::alignment))});
  }
  return buffers;
}

/// Moves before `first` the arithmetic up to `last` that depends on nothing
/// after it.
static void hoistSizes(Operation *first, Operation *last) {
  DenseSet<Operation *> stay = {first};
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           std::next(first->getIterator()), std::next(last->getIterator())))) {
    bool waits = llvm::any_of(op.getOperands(), [&](Value operand) {
      return stay.contains(operand.getDefiningOp());
    });
    if (!waits && isa<arith::ArithDialect>(op.getDialect()))
      op.moveBefore(first);
    else
      stay.insert(&op);
  }
}

namespace {
struct Arena {
  SmallVector<memref::AllocOp> allocs;
  SmallVector<tir::LiveBuffer> buffers;
};
} // namespace

static void layOut(Arena &planned, bool isKnownOnEntry) {
  auto &[allocs, buffers] = planned;
  hoistSizes(allocs.front(), allocs.back());
  SmallVector<int64_t> nominalOffsets = tir::packBuffers(buffers);
  auto order = llvm::to_vector(llvm::seq(allocs.size()));
  llvm::sort(order, [&](size_t lhs, size_t rhs) {
    return std::pair(nominalOffsets[lhs], lhs) <
           std::pair(nominalOffsets[rhs], rhs);
  });

  Location location = allocs.front()->getParentOp()->getLoc();
  SizeBuilder sizes(location, allocs.front());
  Skyline skyline(sizes);
  SmallVector<Value> offsets(allocs.size());
  for (size_t index : order)
    offsets[index] = sizes.materialize(
        skyline.stack(buffers[index], sizes.getAlignedBytes(allocs[index])));

  OpBuilder b(allocs.front());
  Type type = tir::getBufferType(b.getI8Type());
  Value bytes = sizes.materialize(skyline.getHighest()), arena;
  if (isKnownOnEntry) {
    arena = tir::ArenaOp::create(b, location, type, bytes);
  } else {
    Value start = sizes.materialize(sizes.constant(0));
    Value slot = tir::SlotOp::create(b, location, b.getIndexType());
    arena = tir::ReserveOp::create(b, location, type, slot, start, bytes);
  }
  for (auto [alloc, offset] : llvm::zip_equal(allocs, offsets)) {
    b.setInsertionPoint(alloc);
    Value view = memref::ViewOp::create(b, alloc.getLoc(), alloc.getType(),
                                        arena, offset, alloc.getDynamicSizes());
    alloc.replaceAllUsesWith(view);
    alloc.erase();
  }
}

static void planBlock(Block &block, const Estimates &estimates) {
  auto allocs = llvm::to_vector(block.getOps<memref::AllocOp>());
  if (allocs.empty())
    return;
  // For each op, the position of the last one before it that does more than
  // arithmetic, and that it depends on; 0 if there is none.
  DenseMap<Operation *, size_t> knownAt;
  for (auto [position, op] : llvm::enumerate(block)) {
    size_t latest = position + 1;
    if (isa_and_present<arith::ArithDialect>(op.getDialect())) {
      latest = 0;
      for (Value operand : op.getOperands())
        latest = std::max(latest, knownAt.lookup(operand.getDefiningOp()));
    }
    knownAt[&op] = latest;
  }

  llvm::MapVector<size_t, Arena> arenas;
  for (auto [alloc, buffer] :
       llvm::zip(allocs, findLifetimes(block, allocs, estimates))) {
    Arena &arena =
        arenas[knownAt.lookup(alloc.getDynamicSizes().front().getDefiningOp())];
    arena.allocs.push_back(alloc);
    arena.buffers.push_back(buffer);
  }
  for (auto &[position, arena] : arenas)
    layOut(arena, position == 0 && isa<func::FuncOp>(block.getParentOp()));
}

static LogicalResult planMemory(func::FuncOp function) {
  SetVector<Block *> blocks;
  bool isPlanned = !function.getOps<tir::ArenaOp>().empty();
  function.walk([&](tir::ReserveOp reserve) {
    isPlanned |= getConstantIntValue(reserve.getSlot()).has_value();
  });
  WalkResult result = function.walk([&](memref::AllocOp alloc) -> WalkResult {
    if (isPlanned)
      return alloc.emitError("memory has been planned already");
    if (!tir::isBufferType(alloc.getType()))
      return alloc.emitError("only flat buffers can be planned");
    blocks.insert(alloc->getBlock());
    return success();
  });
  if (result.wasInterrupted())
    return failure();
  Estimates estimates = estimateSizes(function);
  for (Block *block : blocks)
    planBlock(*block, estimates);
  tir::numberSlots(function);
  return success();
}

namespace {
struct PlanMemoryPass : tir::impl::PlanMemoryBase<PlanMemoryPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(planMemory(function)))
        return signalPassFailure();
  }
};
} // namespace
