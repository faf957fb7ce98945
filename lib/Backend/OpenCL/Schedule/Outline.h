#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_OUTLINE_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_OUTLINE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"

namespace rabbet::opencl {

/// On a launch, and then on its function: it may read buffers as images.
inline constexpr llvm::StringLiteral texturesAttrName = "opencl.textures";

/// Turns each `gpu.launch` in `kernel` into a function among `functions`, those
/// of a `gpu.module`. It takes only arguments of the kernel.
void outlineLaunches(tir::KernelOp kernel, mlir::SymbolTable &functions);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_OUTLINE_H
