// Mathematical functions of f32 and f64, as plain arithmetic. All follow C for
// NaNs and infinities, and none depends on multiply-add being fused.

#ifndef RABBET_LIB_BACKEND_CPU_MATH_FUNCTIONS_H
#define RABBET_LIB_BACKEND_CPU_MATH_FUNCTIONS_H

#include "rabbet/Dialect/TIR/Transforms/FloatConversions.h"

namespace rabbet::maths {

// Exponential.cpp

Number exp(Number x);
/// In f32, results below 1.7e-38 are zero, which saves four instructions.
Number flushingExp(Number x);
/// 1 / (1 + e^-x) in f32.
Number logistic(Number x);
Number log(Number x);
Number log1p(Number x);
Number pow(Number x, Number y);
Number tanh(Number x);
Number erf(Number x);

// Trigonometric.cpp

Number sin(Number x);
Number cos(Number x);
Number atan(Number x);

// Rounding.cpp

Number roundEven(Number x);
Number floor(Number x);
Number ceil(Number x);
/// C's `fmod`.
Number remainder(Number x, Number y);
/// The upper half of an f64's digits. Its product with another such, or with
/// what was cut off one, is exact.
Number leadingDigits(Number x);

} // namespace rabbet::maths

#endif // RABBET_LIB_BACKEND_CPU_MATH_FUNCTIONS_H
