// The schedule of everything but contractions.

#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_LOOPS_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_LOOPS_H

#include "Device.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rabbet::opencl {

/// Replaces an outermost loop, which has no results, with a launch. Gives
/// the number of items that share each of its steps.
int64_t scheduleLoop(mlir::scf::ParallelOp loop, const Device &device);

/// Moves ops that run in order into a launch of one workgroup, whose items
/// share the parallel loops among them. Gives the number of those items.
int64_t scheduleInOrder(llvm::ArrayRef<mlir::Operation *> ops,
                        const Device &device);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_LOOPS_H
