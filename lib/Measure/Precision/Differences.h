#ifndef RABBET_LIB_MEASURE_PRECISION_DIFFERENCES_H
#define RABBET_LIB_MEASURE_PRECISION_DIFFERENCES_H

#include "rabbet/Base/Tensor.h"
#include "llvm/ADT/ArrayRef.h"

namespace rabbet::measure {

struct Difference {
  /// max|got - reference| / max|reference|. It is absolute where the reference
  /// is all zeros, and infinite where NaNs or infinities do not match.
  double error = 0;

  /// Whether `got` has one where the reference has something else.
  bool hasNewInfinity = false;
  bool hasNewNaN = false;
};

Difference compare(const runtime::TensorView &got,
                   const runtime::TensorView &reference);

/// The error of the worst output.
double getError(llvm::ArrayRef<runtime::TensorView> got,
                llvm::ArrayRef<runtime::TensorView> reference);

/// The largest finite magnitude.
double getMagnitude(const runtime::TensorView &tensor);

/// The largest finite value of a narrow float type, by its NumPy name.
std::optional<double> getNarrowLimit(llvm::StringRef dtype);

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_PRECISION_DIFFERENCES_H
