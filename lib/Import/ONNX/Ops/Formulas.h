// Steps that several families of ops share. As with `Emitter`, an error gives
// null, and a null operand gives null silently.

#ifndef RABBET_IMPORT_ONNX_OPS_FORMULAS_H
#define RABBET_IMPORT_ONNX_OPS_FORMULAS_H

#include "../OpTable.h"

namespace rabbet::onnx {

/// As NumPy's matmul.
mlir::Value multiplyMatrices(Emitter &emit, mlir::Value lhs, mlir::Value rhs);
mlir::Value swapLastAxes(Emitter &emit, mlir::Value matrices);
/// The other axes keep their order.
mlir::Value moveAxis(Emitter &emit, mlir::Value input, size_t from, size_t to);

mlir::Value concat(Emitter &emit, llvm::ArrayRef<mlir::Value> parts,
                   size_t axis);
mlir::Value gather(Emitter &emit, mlir::Value input, mlir::Value indices,
                   size_t axis);
mlir::Value padWithZeros(Emitter &emit, mlir::Value input, size_t axis,
                         const graph::Size &low, const graph::Size &high);
/// Lays all elements along `axis`; the other axes have size 1.
mlir::Value layAlong(Emitter &emit, mlir::Value input, size_t axis,
                     size_t rank);

/// A scalar.
mlir::Value sizeAs(Emitter &emit, const graph::Size &size,
                   mlir::Type elementType);
/// An int64 list.
mlir::Value listOf(Emitter &emit, llvm::ArrayRef<int64_t> values);

/// The first or last position along `axis` that holds the extreme, which a NaN
/// always is. The axis stays, with size 1.
mlir::Value findExtreme(Emitter &emit, mlir::Value input,
                        graph::Reduction extreme, int64_t axis,
                        bool last = false);

/// The weight of an element at `distance` in Keys's cubic interpolation.
mlir::Value weighCubic(Emitter &emit, mlir::Value distance, double slope);
/// Casts floats, to integers by rounding and saturating.
mlir::Value roundLike(Emitter &emit, mlir::Value input, mlir::Value model);

/// Reports an error unless the input has at least `least` axes.
bool checkRank(Node &node, Emitter &emit, size_t least, size_t index = 0);
/// An input that must have `shape`, which is checked at run time if need be.
mlir::Value getInputOfShape(Node &node, Emitter &emit, size_t index,
                            llvm::ArrayRef<graph::Size> shape);
/// An input of one element, as a scalar.
mlir::Value getScalarInput(Node &node, Emitter &emit, size_t index);
/// An input of one element that decides a size.
std::optional<graph::Size> getSizeInput(Node &node, Emitter &emit,
                                        size_t index);
/// The type that an attribute names, or else `fallback`.
mlir::Type getTypeAttribute(Node &node, Emitter &emit, llvm::StringRef name,
                            mlir::Type fallback);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_FORMULAS_H
