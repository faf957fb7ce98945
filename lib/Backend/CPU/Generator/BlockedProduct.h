// The loops around the tiles of a product with a packed right operand. A task
// takes a block of rows and a few panels. A thread prepares a block once, and
// each panel then meets all of its tiles while the next panel is fetched.

#ifndef RABBET_LIB_BACKEND_CPU_GENERATOR_BLOCKEDPRODUCT_H
#define RABBET_LIB_BACKEND_CPU_GENERATOR_BLOCKEDPRODUCT_H

#include "Packing.h"
#include "Tile.h"

namespace rabbet::cpu {

/// Rows of one matrix of the batch.
struct RowBlock {
  tir::Index batch;
  tir::Index firstTile, endTile;
  tir::Index firstRow, endRow;
  mlir::Value scratch;
};

struct Panel {
  tir::Index firstColumn;
  /// Fewer than its width in the last panel.
  tir::Index columns;
  /// Those that hold any column.
  int64_t vectors;
  /// In the packed buffer.
  tir::Index offset;
  /// If the panel is narrower than the sums: where its converted copy lies.
  mlir::Value widened = {};
  tir::Index widenedOffset = 0;
};

struct Tile {
  /// Within its block.
  tir::Index number;
  tir::Index firstRow;
  int64_t rows;
};

class BlockedProduct {
public:
  virtual ~BlockedProduct() = default;
  void emit();

protected:
  /// The left operand is `batch` matrices of `rows`, which go round those of
  /// the right.
  BlockedProduct(tir::Emitter &e, const Machine &machine, PackedShape shape,
                 mlir::Value packed, tir::Index batch, tir::Index rows);

  /// How many rows a block should have; the default suits a left operand that
  /// is read as it lies.
  virtual tir::Index chooseBlockRows();
  /// The floats, of the sums' type, that `prepare` and `multiply` need for a
  /// block of up to `rows`. If there are none, nothing is prepared.
  virtual tir::Index getScratchSize(tir::Index rows) = 0;
  virtual void prepare(const RowBlock &block) = 0;
  virtual void multiply(const RowBlock &block, const Panel &panel) = 0;

  void forEachTile(const RowBlock &block,
                   llvm::function_ref<void(const Tile &)> body);

  /// Steps `[first, first + depth)` of a panel. They lie in a stretch that all
  /// the block's tiles go through, sharing the prefetch of the next stretch.
  struct Steps {
    tir::Index first, depth;
    tir::Index stretchFirst, stretchDepth;
  };
  /// Adds them to a tile's sums; `scalar` counts `k` from the first.
  tir::Values
  accumulate(const RowBlock &block, const Panel &panel, const Tile &tile,
             mlir::ValueRange sums, const Steps &steps,
             llvm::function_ref<mlir::Value(int64_t row, tir::Index k)> scalar);

  /// Applies `epilogue` to a tile, at the position that `locate` gives for each
  /// row and first column.
  void finish(const Panel &panel, const Tile &tile, mlir::ValueRange sums,
              mlir::Region &epilogue,
              llvm::function_ref<tir::Indices(tir::Index, tir::Index)> locate);

  int64_t getNominal(tir::Index size) const {
    return size.getConstant().value_or(machine.nominalSize);
  }

  tir::Emitter &e;
  const Machine &machine;
  mlir::Type sumType;
  PackedShape shape;
  mlir::Value packed;
  tir::Index batch;
  tir::Index rows;
  RowTiling tiling;
  /// The most that a block has.
  tir::Index blockRows;

private:
  void emitPanel(const RowBlock &block, tir::Index number, mlir::Value scratch,
                 tir::Index spare);
  void widen(const Panel &panel);
  bool widensPanels() const;
  bool fitsInCache() const;
};

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_GENERATOR_BLOCKEDPRODUCT_H
