#ifndef RABBET_IMPORT_ONNX_OPS_RANDOM_H
#define RABBET_IMPORT_ONNX_OPS_RANDOM_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rabbet::onnx {

/// Ends the import of random ops: if any is left in the finished `main`, it
/// gets the argument that has their keys.
void addRandomKeys(mlir::func::FuncOp main);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_RANDOM_H
