// A loop that appends to a carried tensor copies all of it on each trip. A
// stack grows in place, so it takes over where the body only appends.

#ifndef RABBET_IMPORT_ONNX_APPENDS_H
#define RABBET_IMPORT_ONNX_APPENDS_H

#include "ControlFlow.h"

namespace rabbet::onnx {

/// If the `body` does nothing with its carried tensor `index` but append the
/// same number of rows on each trip, this erases the ops that do so, and gives
/// those rows. Else null. Symbols from `firstInner` on are the loop's own.
mlir::Value takeAppendedRows(mlir::Block &body, LoopStep &step, size_t index,
                             const Symbols &symbols, size_t firstInner);

/// `initial`, and after it the rows of each trip in `stack`.
mlir::Value appendStack(Emitter &emit, mlir::Value initial, mlir::Value stack);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_APPENDS_H
