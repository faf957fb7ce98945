#ifndef RABBET_IMPORT_ONNX_NARROWNORMS_H
#define RABBET_IMPORT_ONNX_NARROWNORMS_H

#include "mlir/IR/Operation.h"

namespace rabbet::onnx {

/// Gives float32 to the inner values of the norms that `function` spells out in
/// 16-bit floats. The square of 256 is already too large for float16.
void widenNarrowNorms(mlir::Operation *function);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_NARROWNORMS_H
