// The order in which back ends keep the right operand of a product: panels of a
// tile's width, each contiguous and padded with zeros. Within a panel come the
// taps, then the channels, then the columns.

#ifndef RABBET_DIALECT_TIR_TRANSFORMS_PANELS_H
#define RABBET_DIALECT_TIR_TRANSFORMS_PANELS_H

#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::tir {

/// A right operand, as `batch` matrices of `depth` rows.
struct PanelShape {
  Index batch;
  /// Their product is the depth.
  Indices depthSizes;
  Index columns;
  int64_t panel;

  static PanelShape of(Emitter &e, mlir::Operation *product, int64_t panel);

  Index getPanels() const { return ceilDiv(columns, panel); }
  Index getPanelSize() const { return product(depthSizes) * panel; }
  Index getSize() const { return batch * getPanels() * getPanelSize(); }
  /// The batch, the panels, the depth's sizes and a panel's columns.
  Indices getSizes() const;

  /// An element from the `rhs` region of `product`, or zero past the last
  /// column.
  mlir::Value read(Emitter &e, mlir::Operation *product, Index matrix,
                   llvm::ArrayRef<Index> depth, Index column) const;
  /// Stores all of them.
  void pack(Emitter &e, mlir::Operation *product, mlir::Value packed) const;
};

/// Whether `conv` has a group for each channel, and gets vectors across them.
/// Its groups are then the columns of one matrix.
bool isDepthwise(ConvOp conv);

} // namespace rabbet::tir

#endif // RABBET_DIALECT_TIR_TRANSFORMS_PANELS_H
