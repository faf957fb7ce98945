#include "BlockedProduct.h"
#include "Contractions.h"
#include "rabbet/Dialect/TIR/Transforms/Widener.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;
using tir::Index;
using tir::Indices;
using tir::Values;

/// Whether `offset` is `step` plus something that does not depend on it.
static bool advancesWith(Value offset, Value step,
                         const DenseSet<Value> &varying) {
  auto sum = offset.getDefiningOp<arith::AddIOp>();
  if (!sum)
    return offset == step;
  bool isLeft = varying.contains(sum.getLhs());
  return isLeft != varying.contains(sum.getRhs()) &&
         advancesWith(isLeft ? sum.getLhs() : sum.getRhs(), step, varying);
}

/// Whether `lhs` gives rows of `type` as they lie in memory.
static bool readsRowsInPlace(Region &lhs, Type type) {
  auto load = lhs.front()
                  .getTerminator()
                  ->getOperand(0)
                  .getDefiningOp<memref::LoadOp>();
  Value step = lhs.getArguments().back();
  return load && load.getType() == type && load.getIndices().size() == 1 &&
         advancesWith(load.getIndices()[0], step,
                      tir::findDependents(lhs.front(), step));
}

namespace {
class Matmul final : public BlockedProduct {
public:
  Matmul(tir::Emitter &e, tir::MatmulOp op, const Machine &machine,
         PanelFormat format)
      : BlockedProduct(e, machine, PackedShape::of(e, op, format),
                       op.getPacked(), e.index(op.getBatch()),
                       e.index(op.getRows())),
        op(op), depth(e.index(op.getDepth())) {}

private:
  Index getScratchSize(Index rows) override {
    return readsRowsInPlace(op.getLhs(), sumType) ? 0 : rows * depth;
  }

  void prepare(const RowBlock &block) override {
    e.parallel({block.endRow - block.firstRow, depth}, [&](ArrayRef<Index> at) {
      Value element =
          e.call(op.getLhs(), {block.batch, block.firstRow + at[0], at[1]});
      e.store(e.convertFloat(element, sumType), block.scratch,
              at[0] * depth + at[1]);
    });
  }

  void multiply(const RowBlock &block, const Panel &panel) override {
    forEachTile(block, [&](const Tile &tile) {
      auto scalar = [&](int64_t row, Index k) {
        if (!block.scratch)
          return e.call(op.getLhs(), {block.batch, tile.firstRow + row, k});
        return e.load(block.scratch,
                      (tile.firstRow - block.firstRow + row) * depth + k);
      };
      Values sums =
          accumulate(block, panel, tile,
                     getZeroSums(e, machine, tile.rows * panel.vectors),
                     {0, depth, 0, depth}, scalar);
      finish(panel, tile, sums, op.getEpilogue(), [&](Index row, Index column) {
        return Indices{block.batch, row, column};
      });
    });
  }

  tir::MatmulOp op;
  Index depth;
};
} // namespace

void cpu::generateMatmul(tir::MatmulOp op, const Machine &machine,
                         PanelFormat format) {
  tir::Emitter e(op);
  Matmul(e, op, machine, format).emit();
}
