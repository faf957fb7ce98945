#ifndef RABBET_LIB_DIALECT_TIR_TRANSFORMS_SLOTS_H
#define RABBET_LIB_DIALECT_TIR_TRANSFORMS_SLOTS_H

#include "rabbet/Dialect/TIR/IR/TIR.h"

namespace rabbet::tir {

/// Replaces each `tir.slot` with the lowest number that no live slot has.
void numberSlots(mlir::func::FuncOp function);

} // namespace rabbet::tir

#endif // RABBET_LIB_DIALECT_TIR_TRANSFORMS_SLOTS_H
