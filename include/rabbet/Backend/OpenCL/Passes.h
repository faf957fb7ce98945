#ifndef RABBET_BACKEND_OPENCL_PASSES_H
#define RABBET_BACKEND_OPENCL_PASSES_H

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"

namespace rabbet::opencl {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rabbet/Backend/OpenCL/Passes.h.inc"

} // namespace rabbet::opencl

#endif // RABBET_BACKEND_OPENCL_PASSES_H
