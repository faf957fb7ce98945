#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_OUTLINE_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_OUTLINE_H

#include "Device.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"

namespace rabbet::opencl {

/// On a launch, and then on its function: it may read buffers as images.
inline constexpr llvm::StringLiteral texturesAttrName = "opencl.textures";
/// On a function: what its device's description says.
inline constexpr llvm::StringLiteral wideIndicesAttrName =
    "opencl.wide_indices";
inline constexpr llvm::StringLiteral hasFmaAttrName = "opencl.has_fma";

/// Turns each `gpu.launch` in `kernel` into a function among `functions`, those
/// of a `gpu.module`. It takes only arguments of the kernel.
void outlineLaunches(tir::KernelOp kernel, const Device &device,
                     mlir::SymbolTable &functions);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_OUTLINE_H
