#include "BlockedProduct.h"

#include "rabbet/Support/Weights.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;
using tir::Index;
using tir::Values;

static int64_t getBytesPerElement(Value buffer) {
  return getElementBytes(cast<MemRefType>(buffer.getType()).getElementType());
}

BlockedProduct::BlockedProduct(tir::Emitter &e, const Machine &machine,
                               PackedShape packedShape, Value packed,
                               Index batch, Index rows)
    : e(e), machine(machine), sumType(machine.getSumType(e.getContext())),
      shape(std::move(packedShape)), packed(packed), batch(batch), rows(rows),
      tiling(e, rows, getTileRows(machine, shape.panel / machine.lanes)) {}

/// Whether a whole matrix of the right operand takes at most half of the
/// second-level cache, and so stays there beside the other data.
bool BlockedProduct::fitsInCache() const {
  return getNominal(shape.getPanels()) * getNominal(product(shape.depthSizes)) *
             shape.panel * getBytesPerElement(packed) <=
         machine.level2Bytes / 2;
}

/// Converting narrow weights competes with the multiply-adds for the vector
/// units, so a panel that several tiles read is converted once, into a copy.
bool BlockedProduct::widensPanels() const {
  return cast<MemRefType>(packed.getType()).getElementType() != sumType &&
         tiling.getCount().getConstant().value_or(2) > 1;
}

Index BlockedProduct::chooseBlockRows() {
  int64_t rowBytes =
      getNominal(product(shape.depthSizes)) * machine.getSumBytes();
  int64_t resultBytes = getNominal(shape.columns) * machine.getSumBytes();
  // If the weights stay cached, a block can be small enough for its rows and
  // results to fit the first-level cache. But each block converts narrow panels
  // anew, and needs more rows to make up for that.
  constexpr int64_t rowsPerWidening = 128;
  if (fitsInCache())
    return std::max<int64_t>(machine.level1Bytes / (rowBytes + resultBytes),
                             widensPanels() ? rowsPerWidening : 1);
  // Each block fetches all panels from the last-level cache or from memory. It
  // needs enough rows to hide that, even if they then no longer fit the
  // second-level cache themselves.
  constexpr int64_t fewestRows = 64;
  constexpr int64_t streamedRows = 256;
  int64_t fitting = machine.level2Bytes / 2 / rowBytes;
  return fitting >= fewestRows ? fitting : streamedRows;
}

void BlockedProduct::emit() {
  Index tiles = tiling.getCount();
  int64_t height = tiling.getMaxHeight();
  Index wantedTiles = ceilDiv(chooseBlockRows(), height);
  Index blocks = max((tiles + wantedTiles / 2) / wantedTiles, 1);
  Index blockTiles = ceilDiv(tiles, blocks);
  blockRows = min(blockTiles * height, rows);

  Index panels = shape.getPanels();
  auto taskWork = static_cast<int64_t>(machine.getMultiplyAddsPerCycle()) *
                  machine.taskCycles;
  Index taskPanels =
      max(taskWork / max(blockRows * shape.getPanelSize(), 1), 1);
  Index spans = ceilDiv(panels, taskPanels);
  Index count = batch * min(blocks, tiles) * spans;

  Index own = getScratchSize(blockRows);
  int64_t line = machine.lineBytes / machine.getSumBytes();
  Index spare = ceilDiv(own, line) * line;
  Index scratchSize = widensPanels() ? spare + shape.getPanelSize() : own;
  emitTasks(e, count, scratchSize, sumType, [&](const Task &task) {
    Index number = task.number / spans;
    Index span = task.number % spans;
    RowBlock block;
    block.batch = batch == 1 ? 0 : number / blocks;
    block.firstTile = number % blocks * tiles / blocks;
    block.endTile = (number % blocks + 1) * tiles / blocks;
    block.firstRow = tiling.getFirstRow(block.firstTile);
    block.endRow = tiling.getEndRow(block.endTile);
    if (own != 0) {
      block.scratch = task.scratch;
      whenStale(e, task, number, [&] { prepare(block); });
    }
    e.loop(span * panels / spans, (span + 1) * panels / spans, 1,
           [&](Index panel) { emitPanel(block, panel, task.scratch, spare); });
  });
}

void BlockedProduct::widen(const Panel &panel) {
  auto convert = [&] {
    e.parallel(shape.getPanelSize(), [&](ArrayRef<Index> at) {
      e.store(e.convertFloat(e.load(packed, panel.offset + at[0]), sumType),
              panel.widened, panel.widenedOffset + at[0]);
    });
  };
  e.when(tiling.hasSingleRows(), [] {}, convert);
}

/// `scratch` has room for a widened panel, at the offset `spare`.
void BlockedProduct::emitPanel(const RowBlock &block, Index number,
                               Value scratch, Index spare) {
  Index offset = (block.batch % shape.batch * shape.getPanels() + number) *
                 shape.getPanelSize();
  auto emitColumns = [&](Index columns) {
    int64_t width = columns.getConstant().value_or(shape.panel);
    Panel panel{number * shape.panel, columns,
                llvm::divideCeilSigned(width, machine.lanes), offset};
    if (widensPanels()) {
      panel.widened = scratch;
      panel.widenedOffset = spare;
      widen(panel);
    }
    multiply(block, panel);
  };
  Index whole = shape.columns / shape.panel;
  Index rest = shape.columns % shape.panel;
  if (rest == 0 || whole == 0)
    return emitColumns(rest == 0 ? shape.panel : rest);
  e.when(
      e.less(number, whole), [&] { emitColumns(shape.panel); },
      [&] { emitColumns(rest); });
}

void BlockedProduct::forEachTile(const RowBlock &block,
                                 function_ref<void(const Tile &)> body) {
  tiling.forEach(block.firstTile, block.endTile,
                 [&](Index tile, Index firstRow, int64_t height) {
                   body({tile - block.firstTile, firstRow, height});
                 });
}

Values
BlockedProduct::accumulate(const RowBlock &block, const Panel &panel,
                           const Tile &tile, ValueRange sums,
                           const Steps &steps,
                           function_ref<Value(int64_t row, Index k)> scalar) {
  auto vector = [&](int64_t column, Index k) {
    Index at = (steps.first + k) * shape.panel + column * machine.lanes;
    if (panel.widened && tile.rows > 1)
      return loadVector(e, panel.widened, panel.widenedOffset + at,
                        machine.lanes);
    return loadVector(e, packed, panel.offset + at, machine.lanes);
  };
  // Nothing is prefetched for a single row, whose plain stream of weights the
  // processor follows best itself, nor for weights that stay in the cache.
  if (tile.rows == 1 ||
      (fitsInCache() && getNominal(rows) >= machine.nominalSize))
    return accumulateTile(e, sums, tile.rows, steps.depth,
                          {scalar, vector, nullptr, machine.unrollsTiles});

  // Each tile fetches its share at an even pace, as it goes through its steps.
  Index tiles = block.endTile - block.firstTile;
  Index pace = ceilDiv(shape.panel, tiles);
  Index start = panel.offset +
                (steps.stretchFirst + steps.stretchDepth) * shape.panel +
                tile.number * (steps.stretchDepth * shape.panel / tiles) +
                (steps.first - steps.stretchFirst) * pace;
  int64_t fewestTiles = tiling.getCount().getConstant().value_or(2);
  int64_t line = machine.lineBytes / getBytesPerElement(packed);
  auto prefetch = [&](Index k, int64_t count) {
    int64_t span =
        llvm::divideCeilSigned(count * shape.panel, fewestTiles * line) * line;
    // At a slow pace, successive steps would prefetch the same cache line,
    // which can stall later loads. A test skips the repeats, but pays only in
    // an unrolled loop.
    bool repeats = machine.unrollsTiles &&
                   2 * count * pace.getConstant().value_or(0) < span;
    e.when(repeats ? e.less(k * pace % span, count * pace) : Value(), [&] {
      for (int64_t ahead = 0; ahead < span; ahead += line)
        e.emit<memref::PrefetchOp>(packed, e.value(start + k * pace + ahead),
                                   /*isWrite=*/false, /*localityHint=*/2,
                                   /*isDataCache=*/true);
    });
  };
  return accumulateTile(e, sums, tile.rows, steps.depth,
                        {scalar, vector, prefetch, machine.unrollsTiles});
}

void BlockedProduct::finish(const Panel &panel, const Tile &tile,
                            ValueRange sums, Region &epilogue,
                            function_ref<tir::Indices(Index, Index)> locate) {
  // The epilogue is a long chain of dependent instructions. Running it on two
  // registers of `f32` at once lets the processor overlap two such chains.
  int64_t together = machine.sumsInHalf ? 1 : 2;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t vector = 0; vector < panel.vectors; vector += together) {
      int64_t column = vector * machine.lanes;
      Value sum = sums[row * panel.vectors + vector];
      if (together == 2 && vector + 1 < panel.vectors)
        sum = e.emit<vector::ShuffleOp>(
            sum, sums[row * panel.vectors + vector + 1],
            llvm::to_vector(llvm::seq(2 * machine.lanes)));
      finishVector(e, epilogue,
                   locate(tile.firstRow + row, panel.firstColumn + column), sum,
                   panel.columns - column);
    }
  }
}
