// Which ops become OpenCL kernels.

#ifndef RABBET_LIB_BACKEND_OPENCL_SUPPORT_H
#define RABBET_LIB_BACKEND_OPENCL_SUPPORT_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace rabbet::opencl {

/// The error is the reason that users see.
llvm::Error checkSupport(mlir::Operation *op);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SUPPORT_H
