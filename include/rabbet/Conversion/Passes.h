#ifndef RABBET_CONVERSION_PASSES_H
#define RABBET_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rabbet {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rabbet/Conversion/Passes.h.inc"

} // namespace rabbet

#endif // RABBET_CONVERSION_PASSES_H
