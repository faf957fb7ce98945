#ifndef RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_CONSTANTBOUNDS_H
#define RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_CONSTANTBOUNDS_H

#include "mlir/IR/Operation.h"

#include <cmath>

namespace rabbet::graph {

/// No element lies outside, NaNs apart.
struct Bounds {
  double low = -INFINITY;
  double high = INFINITY;

  double getMagnitude() const { return std::max(-low, high); }
};

/// Bounds what is computed from constants, without computing it: arithmetic on
/// weights is evaluated only once it has become kernels.
class ConstantBounds {
public:
  /// Takes each constant op, after those that it reads.
  void add(mlir::Operation *op);

  /// Nothing for a value that is not constant.
  std::optional<Bounds> lookup(mlir::Value value) const;

private:
  Bounds compute(mlir::Operation *op) const;

  llvm::DenseMap<mlir::Value, Bounds> known;
};

} // namespace rabbet::graph

#endif // RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_CONSTANTBOUNDS_H
