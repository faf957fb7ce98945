// A running sum of floats grows until it rounds its terms away. So a long sum
// is cut into blocks that each start from zero, and their sums are added up.

#ifndef RABBET_DIALECT_TIR_TRANSFORMS_BLOCKEDSUM_H
#define RABBET_DIALECT_TIR_TRANSFORMS_BLOCKEDSUM_H

#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::tir {

/// Whether so many terms may be too many for one running sum.
bool isLongSum(Index terms);

struct SumLoop {
  Index begin, end, step;
  /// The most terms that the whole loop adds to one sum.
  Index terms;
};

/// Like `Emitter::loop`, for a body that only adds to the values that it
/// carries. Short sums, and sums of integers, get a plain loop.
Values sumInBlocks(Emitter &e, const SumLoop &loop, mlir::ValueRange sums,
                   llvm::function_ref<Values(Index, mlir::ValueRange)> body);

} // namespace rabbet::tir

#endif // RABBET_DIALECT_TIR_TRANSFORMS_BLOCKEDSUM_H
