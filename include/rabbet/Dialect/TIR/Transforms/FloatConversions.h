// Conversions among float types, for targets that have no instruction for them.

#ifndef RABBET_DIALECT_TIR_TRANSFORMS_FLOATCONVERSIONS_H
#define RABBET_DIALECT_TIR_TRANSFORMS_FLOATCONVERSIONS_H

#include "rabbet/Dialect/TIR/Transforms/Number.h"

namespace rabbet::maths {

/// Between f32 and f16 or bf16, in integer arithmetic; ties go to even.
Number widenToSingle(Number x);
Number narrowSingle(Number x, mlir::Type elementType);
/// From f64 to an f32 that can be narrowed further with no second error.
Number roundToOdd(Number x);

} // namespace rabbet::maths

#endif // RABBET_DIALECT_TIR_TRANSFORMS_FLOATCONVERSIONS_H
