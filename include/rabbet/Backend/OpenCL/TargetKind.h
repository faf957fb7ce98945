// The kind `opencl`: kernels for GPUs and other OpenCL devices.

#ifndef RABBET_BACKEND_OPENCL_TARGETKIND_H
#define RABBET_BACKEND_OPENCL_TARGETKIND_H

#include "rabbet/Target/TargetKind.h"

namespace rabbet::opencl {

inline constexpr llvm::StringLiteral kindName = "opencl";

TargetKind getTargetKind();

} // namespace rabbet::opencl

#endif // RABBET_BACKEND_OPENCL_TARGETKIND_H
