// Puts a pipeline and a context's instruments on MLIR's pass manager.

#ifndef RABBET_PASS_PASSRUNNER_H
#define RABBET_PASS_PASSRUNNER_H

#include "mlir/IR/BuiltinOps.h"
#include "rabbet/Pass/PassContext.h"

namespace mlir {
class PassManager;
} // namespace mlir

namespace rabbet {

/// Sets up `manager` to run `pipeline`, which `context` has selected. If an
/// instrument fails, the run stops and `onError` gets its error. The manager's
/// `MLIRContext` is on one thread for as long as it has instruments.
llvm::Error configurePassManager(mlir::PassManager &manager,
                                 const Pipeline &pipeline,
                                 const PassTable &passes,
                                 const PassContext &context,
                                 std::function<void(llvm::Error)> onError);

} // namespace rabbet

#endif // RABBET_PASS_PASSRUNNER_H
