// The order in which the CPU keeps the right operand of a product: panels of a
// tile's width, each contiguous and padded with zeros. Within a panel come
// the taps (or Winograd's positions), then the channels, then the columns.

#ifndef RABBET_LIB_BACKEND_CPU_GENERATOR_PACKING_H
#define RABBET_LIB_BACKEND_CPU_GENERATOR_PACKING_H

#include "Machine.h"
#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::cpu {

/// A contraction's `packing` attribute.
struct Packing {
  /// The columns of a panel.
  int64_t panel;
  /// The side of a Winograd tile of outputs, or zero.
  int64_t winograd = 0;

  mlir::DictionaryAttr getAttr(mlir::MLIRContext *context) const;
  /// Emits an error unless `op` was packed in a way that suits `machine`.
  static mlir::FailureOr<Packing> of(mlir::Operation *op,
                                     const Machine &machine);
};

/// A right operand, as `batch` matrices of `depth` rows.
struct PackedShape {
  tir::Index batch;
  /// Their product is the depth.
  tir::Indices depthSizes;
  tir::Index columns;
  int64_t panel;

  static PackedShape of(tir::Emitter &e, mlir::Operation *op, Packing packing);

  tir::Index getPanels() const { return ceilDiv(columns, panel); }
  tir::Index getPanelSize() const { return product(depthSizes) * panel; }
  tir::Index getSize() const { return batch * getPanels() * getPanelSize(); }
};

/// Whether `conv` has a group for each channel, and gets vectors across them.
bool isDepthwise(tir::ConvOp conv);

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_GENERATOR_PACKING_H
