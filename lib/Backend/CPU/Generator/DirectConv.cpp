// A convolution as a product whose rows are output pixels. The input under a
// block of them is copied with its padding, so that no tile needs a bounds
// check.

#include "BlockedProduct.h"
#include "Contractions.h"
#include "rabbet/Dialect/TIR/Transforms/BlockedSum.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;
using tir::Index;
using tir::Indices;
using tir::Values;

namespace {
class DirectConv final : public BlockedProduct {
public:
  DirectConv(tir::Emitter &e, tir::ConvOp op, const Machine &machine,
             PanelFormat format)
      : BlockedProduct(e, machine, PackedShape::of(e, op, format),
                       op.getPacked(),
                       e.index(op.getBatch()) * op.getGroupsAttr().getInt(),
                       product(e.indices(op.getOutputSizes()))),
        op(op), outputSizes(e.indices(op.getOutputSizes())),
        pixelsPerLine(product(ArrayRef(outputSizes).drop_front())),
        channels(op.getChannelsAttr().getInt()) {}

private:
  /// The extent along `axis` of the input under `outputs` neighbouring outputs.
  Index getSpan(size_t axis, Index outputs) {
    return (outputs - 1) * op.getStrides()[axis] +
           (op.getWindow()[axis] - 1) * op.getDilations()[axis] + 1;
  }

  /// A band is the padded input that `lines` lines of output read: part of the
  /// first spatial axis, and all of the other axes.
  Indices getBandSizes(Index lines) {
    Indices sizes{getSpan(0, lines)};
    for (size_t axis = 1; axis < outputSizes.size(); ++axis)
      sizes.push_back(getSpan(axis, outputSizes[axis]));
    sizes.push_back(channels);
    return sizes;
  }

  Index getBandOffset(ArrayRef<Index> pixel, Index channel) {
    Indices position(pixel);
    position.push_back(channel);
    // The outermost size does not affect an offset, so any will do but 1, for
    // which `linearize` would drop the coordinate.
    return linearize(position, getBandSizes(2));
  }

  /// Neighbouring bands overlap, and both copy the overlap. With several lines
  /// in a band, that is a small part of it.
  Index chooseBlockRows() override {
    constexpr int64_t fewestLines = 4;
    return max(BlockedProduct::chooseBlockRows(),
               max(pixelsPerLine * fewestLines, machine.nominalSize));
  }

  Index getScratchSize(Index rows) override {
    return product(
        getBandSizes(min(ceilDiv(rows, pixelsPerLine) + 1, outputSizes[0])));
  }

  void prepare(const RowBlock &block) override {
    Index firstLine = block.firstRow / pixelsPerLine;
    Indices extents =
        getBandSizes(ceilDiv(block.endRow, pixelsPerLine) - firstLine);
    extents.pop_back();
    Index firstChannel = block.batch % shape.batch * channels;
    e.parallel(extents, [&](ArrayRef<Index> pixel) {
      Indices source{block.batch / shape.batch};
      Value isInside;
      for (auto [axis, at] : llvm::enumerate(pixel)) {
        Index start = axis == 0 ? firstLine * op.getStrides()[0] : 0;
        source.push_back(start + at - e.index(op.getPads()[axis]));
        isInside =
            e.both(isInside,
                   e.within(source.back(), e.index(op.getInputSizes()[axis])));
      }
      auto fill = [&](function_ref<Value(Index)> element) {
        e.parallel(Index(channels), [&](ArrayRef<Index> channel) {
          e.store(element(channel[0]), block.scratch,
                  getBandOffset(pixel, channel[0]));
        });
      };
      auto read = [&](Index channel) {
        source.push_back(firstChannel + channel);
        return e.convertFloat(e.call(op.getLhs(), source), sumType);
      };
      e.when(
          isInside, [&] { fill(read); },
          [&] { fill([&](Index) { return e.number(sumType, 0); }); });
    });
  }

  void multiply(const RowBlock &block, const Panel &panel) override {
    // Taps along the last axis are contiguous unless they are dilated.
    Indices taps(op.getWindow().begin(), op.getWindow().end());
    Index run = channels;
    if (op.getDilations().back() == 1)
      run = run * std::exchange(taps.back(), 1);

    forEachTile(block, [&](const Tile &tile) {
      Indices corners;
      for (int64_t row = 0; row < tile.rows; ++row) {
        Indices pixel = delinearize(tile.firstRow + row, outputSizes);
        pixel[0] = pixel[0] - block.firstRow / pixelsPerLine;
        corners.push_back(getBandOffset(scale(pixel, op.getStrides()), 0));
      }
      auto addRun = [&](Index number, ValueRange sums) {
        Index shift = getBandOffset(
            scale(delinearize(number, taps), op.getDilations()), 0);
        return accumulate(block, panel, tile, sums,
                          {number * run, run, 0, product(shape.depthSizes)},
                          [&](int64_t row, Index k) {
                            return e.load(block.scratch,
                                          corners[row] + (shift + k));
                          });
      };
      Values sums = sumInBlocks(
          e, {0, product(taps), 1, product(shape.depthSizes)},
          getZeroSums(e, machine, tile.rows * panel.vectors), addRun);
      finish(panel, tile, sums, op.getEpilogue(), [&](Index row, Index column) {
        Indices position{block.batch / shape.batch};
        position.append(delinearize(row, outputSizes));
        position.push_back(block.batch % shape.batch * shape.columns + column);
        return position;
      });
    });
  }

  static Indices scale(Indices position, ArrayRef<int64_t> factors) {
    for (auto [at, factor] : llvm::zip(position, factors))
      at = at * factor;
    return position;
  }

  tir::ConvOp op;
  Indices outputSizes;
  Index pixelsPerLine;
  int64_t channels;
};
} // namespace

void cpu::generateDirectConv(tir::ConvOp op, const Machine &machine,
                             PanelFormat format) {
  tir::Emitter e(op);
  DirectConv(e, op, machine, format).emit();
}
