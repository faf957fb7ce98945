#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_PRODUCT_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_PRODUCT_H

#include "Lanes.h"
#include "Tiling.h"
#include "rabbet/Dialect/TIR/Transforms/Panels.h"

namespace rabbet::opencl {

/// A matmul or a convolution, seen as a batch of matrix products. For a
/// convolution the batch is the groups, a row is an output pixel, and the depth
/// runs over the taps and then the channels. Operands come in the sums' type.
class Product {
public:
  Product(Emitter &e, mlir::Operation *op, Tiling tiling);

  /// Where a row starts in the left operand.
  Indices locateRow(Index matrix, Index row) const;

  /// `width` neighbours along the depth, whose sizes `at` indexes. `width`
  /// divides the last of those.
  mlir::Value readLeft(Position start, Position at, int64_t width) const;
  /// A vector of a panel's columns.
  mlir::Value readRight(Index matrix, Index panel, Index k, Index vector) const;

  Values getZeroSums(int64_t count) const;

  /// Applies the epilogue to those columns of `sums` that exist. Its vectors
  /// start `step` columns apart.
  void finishRow(Index matrix, Index row, Index column, int64_t step,
                 mlir::ValueRange sums) const;

  Emitter &e;
  Tiling tiling;
  tir::PanelShape shape;
  Index rows;
  Index depth;
  mlir::Type sumType;
  mlir::Value packed;

private:
  /// The image and the output position of a convolution's row.
  Indices getPixel(Index row) const;

  mlir::Operation *op;
  tir::ConvOp conv;
};

/// Adds `steps` outer products to a tile's `sums`, which go row by row. `left`
/// gives a row's elements, one in each lane; `right` a vector at some step.
Values addOuterProducts(
    Emitter &e, Values sums, int64_t rows, int64_t steps,
    llvm::function_ref<mlir::Value(int64_t row)> left,
    llvm::function_ref<mlir::Value(int64_t step, int64_t vector)> right);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_PRODUCT_H
