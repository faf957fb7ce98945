// The values of small tensors that follow from constants and sizes alone, as
// those do with which a model computes shapes.

#ifndef RABBET_DIALECT_GRAPH_IR_SIZEVALUES_H
#define RABBET_DIALECT_GRAPH_IR_SIZEVALUES_H

#include "mlir/IR/Builders.h"
#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"

namespace rabbet::graph {

/// Conditions under which float arithmetic on symbolic sizes does not round.
/// They hold while no symbol exceeds eight million.
using Assumptions = llvm::SmallVector<SizeCondition, 0>;

/// Gives expressions for the elements of a small tensor of integers.
using OpaqueReader = llvm::function_ref<Shape(mlir::Value)>;

/// The elements of `tensor` in row-major order, if all are known whole numbers;
/// true is 1. A size that passes through int32 is taken to fit it. One that
/// passes through a float is known only if it cannot round, or if `assumed` is
/// given: the result then holds under the conditions that are added to it.
///
/// What `readOpaque` gives stands for the integers that are not known. It may
/// be asked about tensors that the result does not depend on.
std::optional<Shape> evaluateSizes(mlir::Value tensor,
                                   Assumptions *assumed = nullptr,
                                   OpaqueReader readOpaque = nullptr);

/// The elements of a float tensor, if all are known constants.
std::optional<llvm::SmallVector<double>> evaluateFloats(mlir::Value tensor);

/// A constant or a `graph.sizes` for `tensor`, if it is a few known integers or
/// booleans, or one known float. Otherwise `tensor` itself.
mlir::Value foldSizeArithmetic(mlir::OpBuilder &builder, mlir::Value tensor,
                               Assumptions *assumed = nullptr);

/// Whether `tensor` is short, and computed from a few sizes and constants.
bool followsFromSizes(mlir::Value tensor);

/// 1 where `lhs < rhs`, and 0 elsewhere.
Size isLess(const Size &lhs, const Size &rhs);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_SIZEVALUES_H
