// Lets long work on a module notice that nobody waits for it any more.

#ifndef RABBET_SUPPORT_CANCELLATION_H
#define RABBET_SUPPORT_CANCELLATION_H

#include "mlir/IR/Location.h"

#include <functional>

namespace rabbet {

/// At most once for a context. Any thread may call `isCancelled`.
void setCancellationCheck(mlir::MLIRContext &context,
                          std::function<bool()> isCancelled);

bool isCancelled(mlir::MLIRContext &context);

/// Reports an error if the work in the location's context is cancelled.
llvm::LogicalResult checkNotCancelled(mlir::Location location);

} // namespace rabbet

#endif // RABBET_SUPPORT_CANCELLATION_H
