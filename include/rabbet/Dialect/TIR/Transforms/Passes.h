#ifndef RABBET_DIALECT_TIR_TRANSFORMS_PASSES_H
#define RABBET_DIALECT_TIR_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rabbet::tir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rabbet/Dialect/TIR/Transforms/Passes.h.inc"

} // namespace rabbet::tir

#endif // RABBET_DIALECT_TIR_TRANSFORMS_PASSES_H
