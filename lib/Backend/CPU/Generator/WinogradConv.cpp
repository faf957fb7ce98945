// A product for each of Winograd's positions, whose rows are patches of the
// image. A block of patches is transformed once, and each panel of results is
// transformed back while it is in the cache.

#include "BlockedProduct.h"
#include "Contractions.h"
#include "Winograd.h"

#include <numeric>

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;
using tir::Index;
using tir::Indices;
using tir::Values;

/// Images, and patches down and across each.
static Indices getPatchGrid(tir::Emitter &e, tir::ConvOp op, int64_t tile) {
  return {e.index(op.getBatch()),
          ceilDiv(e.index(op.getOutputSizes()[0]), tile),
          ceilDiv(e.index(op.getOutputSizes()[1]), tile)};
}

namespace {
class WinogradConv final : public BlockedProduct {
public:
  WinogradConv(tir::Emitter &e, tir::ConvOp op, const Machine &machine,
               Packing packing)
      : BlockedProduct(e, machine, PackedShape::of(e, op, packing),
                       op.getPacked(), 1,
                       product(getPatchGrid(e, op, packing.winograd))),
        op(op), outputSide(packing.winograd), side(outputSide + 2),
        channels(op.getChannelsAttr().getInt()),
        grid(getPatchGrid(e, op, outputSide)) {}

private:
  /// Each block reads all the weights, which takes this many rows to hide.
  Index chooseBlockRows() override {
    constexpr int64_t fewestRows = 24;
    return std::max(fewestRows,
                    machine.level2Bytes / 2 /
                        (side * side * channels * int64_t{sizeof(float)}));
  }

  /// A spare line between positions keeps them in different sets of the cache.
  Index getInputOffset(Index position, Index row, Index channel) {
    int64_t line = machine.lineBytes / int64_t{sizeof(float)};
    return position *
               ((ceilDiv(blockRows * channels, 2 * line) * 2 + 1) * line) +
           row * channels + channel;
  }

  Index getSumOffset(Index position, Index row, Index column) {
    return getInputOffset(side * side, 0, 0) +
           (row * (side * side) + position) * shape.panel + column;
  }

  Index getScratchSize(Index rows) override { return getSumOffset(0, rows, 0); }

  Values gather(function_ref<Value(int64_t)> element) const {
    return Values(llvm::map_range(llvm::seq(side), element));
  }

  void prepare(const RowBlock &block) override {
    e.loop(block.endRow - block.firstRow, [&](Index row) {
      Indices patch = delinearize(block.firstRow + row, grid);
      Index top = patch[1] * outputSide - e.index(op.getPads()[0]);
      Index left = patch[2] * outputSide - e.index(op.getPads()[1]);
      auto read = [&](Index y, Index x, Index channel) {
        Value isInside = e.both(e.within(y, e.index(op.getInputSizes()[0])),
                                e.within(x, e.index(op.getInputSizes()[1])));
        Type type = e.getF32Type();
        return e.choose(
            isInside, type,
            [&] {
              return e.convertFloat(
                  e.call(op.getLhs(), {patch[0], y, x, channel}), type);
            },
            [&] { return e.number(type, 0); });
      };
      e.parallel({side, channels}, [&](ArrayRef<Index> at) {
        Values line =
            transformWinogradInput(e, gather([&](int64_t y) {
                                     return read(top + y, left + at[0], at[1]);
                                   }));
        for (int64_t y = 0; y < side; ++y)
          e.store(line[y], block.scratch,
                  getInputOffset(at[0] + y * side, row, at[1]));
      });
      e.parallel({side, channels}, [&](ArrayRef<Index> at) {
        auto offset = [&](int64_t x) {
          return getInputOffset(at[0] * side + x, row, at[1]);
        };
        Values line =
            transformWinogradInput(e, gather([&](int64_t x) {
                                     return e.load(block.scratch, offset(x));
                                   }));
        for (int64_t x = 0; x < side; ++x)
          e.store(line[x], block.scratch, offset(x));
      });
    });
  }

  void multiply(const RowBlock &block, const Panel &panel) override {
    e.loop(side * side, [&](Index position) {
      forEachTile(block, [&](const Tile &tile) {
        Index first = tile.firstRow - block.firstRow;
        Steps steps{position * channels, channels, position * channels,
                    channels};
        Values sums = accumulate(
            block, panel, tile,
            getZeroSums(e, machine, tile.rows * panel.vectors), steps,
            [&](int64_t row, Index k) {
              return e.load(block.scratch,
                            getInputOffset(position, first + row, k));
            });
        for (int64_t i = 0; i < std::ssize(sums); ++i)
          storeVector(e, sums[i], block.scratch,
                      getSumOffset(position, first + i / panel.vectors,
                                   i % panel.vectors * machine.lanes));
      });
    });
    e.loop(block.endRow - block.firstRow,
           [&](Index row) { finishPatch(block, panel, row); });
  }

  void finishPatch(const RowBlock &block, const Panel &panel, Index row) {
    e.parallel({side, panel.vectors * machine.lanes}, [&](ArrayRef<Index> at) {
      auto offset = [&](int64_t y) {
        return getSumOffset(at[0] + y * side, row, at[1]);
      };
      Values line = transformWinogradOutput(
          e,
          gather([&](int64_t y) { return e.load(block.scratch, offset(y)); }));
      for (int64_t y = 0; y < outputSide; ++y)
        e.store(line[y], block.scratch, offset(y));
    });

    Indices patch = delinearize(block.firstRow + row, grid);
    Index top = patch[1] * outputSide;
    Index left = patch[2] * outputSide;
    Index height = e.index(op.getOutputSizes()[0]);
    Index width = e.index(op.getOutputSizes()[1]);
    int64_t sureColumns = std::gcd(width.getKnownDivisor(), outputSide);
    e.parallel(
        {min(height - top, outputSide), panel.columns},
        [&](ArrayRef<Index> at) {
          Values line = transformWinogradOutput(
              e, gather([&](int64_t x) {
                return e.load(block.scratch,
                              getSumOffset(at[0] * side + x, row, at[1]));
              }));
          for (int64_t x = 0; x < outputSide; ++x)
            e.when(x < sureColumns ? Value() : e.less(left + x, width), [&] {
              e.call(
                  op.getEpilogue(),
                  {patch[0], top + at[0], left + x, panel.firstColumn + at[1]},
                  line[x]);
            });
        });
  }

  tir::ConvOp op;
  int64_t outputSide;
  int64_t side;
  int64_t channels;
  Indices grid;
};
} // namespace

void cpu::generateWinogradConv(tir::ConvOp op, const Machine &machine,
                               Packing packing) {
  tir::Emitter e(op);
  WinogradConv(e, op, machine, packing).emit();
}
