#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "rabbet/Backend/OpenCL/Passes.h"

namespace rabbet::opencl {
#define GEN_PASS_DEF_EMIT
#include "rabbet/Backend/OpenCL/Passes.h.inc"
} // namespace rabbet::opencl

namespace {
struct EmitPass : rabbet::opencl::impl::EmitBase<EmitPass> {
  using Base::Base;
  void runOnOperation() override {}
};
} // namespace
