// What the quantised ops share. Calculations are in float32.

#ifndef RABBET_IMPORT_ONNX_OPS_QUANTIZATION_H
#define RABBET_IMPORT_ONNX_OPS_QUANTIZATION_H

#include "Operands.h"
#include "rabbet/Dialect/Graph/Builder/Window.h"

namespace rabbet::onnx {

/// The numbers `(codes - zero) * scale`. Both parameters broadcast to the
/// codes; a null `zero` is 0, and a null `scale` is 1.
struct Quantized {
  mlir::Value codes = {}, scale = {}, zero = {};
};

/// `codes - zero`.
mlir::Value center(Emitter &emit, const Quantized &x);
mlir::Value dequantize(Emitter &emit, const Quantized &x);

/// Rounds `steps`, adds `zero` if that is not null, and saturates to `type`.
mlir::Value roundToCodes(Emitter &emit, mlir::Value steps, mlir::Value zero,
                         mlir::Type type);

/// As DynamicQuantizeLinear.
Quantized quantizeDynamically(Emitter &emit, mlir::Value x);

/// An input of one element, as a scalar; null if it is left out.
mlir::Value getPerTensor(Node &node, Emitter &emit, size_t index);
/// The same, or an input with a value for each position along `axis` of `data`.
mlir::Value getPerAxis(Node &node, Emitter &emit, size_t index,
                       mlir::Value data, int64_t axis);

/// Gives each of the `count` positions along `axis` the value of its block.
mlir::Value repeatBlocks(Emitter &emit, mlir::Value values, size_t axis,
                         int64_t blockSize, const graph::Size &count);

// These take 8-bit codes, ignore the scales, and give exact int32 sums.

/// As NumPy's matmul.
mlir::Value multiplyExactly(Emitter &emit, Quantized lhs, Quantized rhs);
mlir::Value convolveExactly(Emitter &emit, const Quantized &input,
                            const Quantized &weights,
                            const graph::Window &window, int64_t groups);

/// The exact sums, times both scales.
mlir::Value multiplyQuantized(Emitter &emit, const Quantized &lhs,
                              const Quantized &rhs);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_QUANTIZATION_H
