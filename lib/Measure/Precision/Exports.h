#ifndef RABBET_LIB_MEASURE_PRECISION_EXPORTS_H
#define RABBET_LIB_MEASURE_PRECISION_EXPORTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rabbet::measure {

/// For each of `tensors`, one that the model can return. For a tensor in a
/// branch or a loop, that is a vector of all the elements that it has had.
llvm::SmallVector<mlir::Value> exportTensors(mlir::func::FuncOp model,
                                             mlir::ValueRange tensors);

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_PRECISION_EXPORTS_H
