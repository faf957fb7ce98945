#ifndef RABBET_LIB_BACKEND_DNNL_COMPILE_H
#define RABBET_LIB_BACKEND_DNNL_COMPILE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rabbet::onednn {

/// The blob of the `Program` that computes `region`.
mlir::FailureOr<std::string> compileRegion(mlir::func::FuncOp region);

} // namespace rabbet::onednn

#endif // RABBET_LIB_BACKEND_DNNL_COMPILE_H
