// Drivers' compilers find shuffles again, so lanes are all that is printed.

#include "Legalize.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rabbet::opencl {

static Value expand(Builder &b, vector::ExtractOp op) {
  if (op.getNumIndices() == 0)
    return op.getSource();
  if (!op.hasDynamicPosition())
    return nullptr;
  return b.chooseLane(op.getSource(), op.getDynamicPosition().front());
}

static Value expand(Builder &b, vector::InsertOp op) {
  Value inserted = op.getValueToStore();
  if (op.getNumIndices() == 0)
    return inserted;
  tir::Values lanes = b.getLanes(op.getDest());
  for (auto [at, lane] : llvm::enumerate(lanes)) {
    if (op.hasDynamicPosition()) {
      Value isIt = b.equal(b.index(op.getDynamicPosition().front()), at);
      lane = b.emit<arith::SelectOp>(isIt, inserted, lane);
    } else if (op.getStaticPosition().front() == int64_t(at)) {
      lane = inserted;
    }
  }
  return b.makeVector(lanes);
}

static Value expand(Builder &b, vector::ShuffleOp op) {
  tir::Values both = b.getLanes(op.getV1());
  both.append(b.getLanes(op.getV2()));
  // A negative lane is any value.
  return b.makeVector(llvm::map_to_vector(op.getMask(), [&](int64_t lane) {
    return both[std::max<int64_t>(lane, 0)];
  }));
}

static int64_t getOffset(ArrayAttr offsets) {
  return offsets.empty() ? 0 : cast<IntegerAttr>(offsets[0]).getInt();
}

static Value expand(Builder &b, vector::ExtractStridedSliceOp op) {
  tir::Values lanes = b.getLanes(op.getSource());
  return b.makeVector(ArrayRef(lanes).slice(getOffset(op.getOffsets()),
                                            getLaneCount(op.getType())));
}

static Value expand(Builder &b, vector::InsertStridedSliceOp op) {
  tir::Values lanes = b.getLanes(op.getDest());
  llvm::copy(b.getLanes(op.getValueToStore()),
             lanes.begin() + getOffset(op.getOffsets()));
  return b.makeVector(lanes);
}

static Value expand(Builder &b, vector::StepOp op) {
  return b.makeVector(
      llvm::map_to_vector(llvm::seq(getLaneCount(op.getType())),
                          [&](int64_t lane) { return b.value(lane); }));
}

static Value expand(Builder &b, vector::ReductionOp op) {
  tir::Values lanes = b.getLanes(op.getVector());
  auto combine = [&](Value lhs, Value rhs) {
    return vector::makeArithReduction(b, b.getLoc(), op.getKind(), lhs, rhs);
  };
  for (size_t half = lanes.size() / 2; half > 0; half /= 2)
    for (size_t at : llvm::seq(half))
      lanes[at] = combine(lanes[at], lanes[at + half]);
  return op.getAcc() ? combine(op.getAcc(), lanes[0]) : lanes[0];
}

static Value expand(Builder &b, ub::PoisonOp op) {
  return b.number(op.getType(), 0);
}

void expandVectorOps(func::FuncOp kernel) {
  Builder b(kernel);
  b.expandEach([&](Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case<vector::ExtractOp, vector::InsertOp, vector::ShuffleOp,
              vector::ExtractStridedSliceOp, vector::InsertStridedSliceOp,
              vector::StepOp, vector::ReductionOp, ub::PoisonOp>(
            [&](auto known) { return expand(b, known); })
        .Default(Value());
  });
  kernel.walk([&](vector::ToElementsOp op) {
    b.moveTo(op);
    op->replaceAllUsesWith(b.getLanes(op.getSource()));
    op.erase();
  });
}

} // namespace rabbet::opencl
