#ifndef RABBET_BACKEND_CPU_PASSES_H
#define RABBET_BACKEND_CPU_PASSES_H

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rabbet::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rabbet/Backend/CPU/Passes.h.inc"

} // namespace rabbet::cpu

#endif // RABBET_BACKEND_CPU_PASSES_H
