// Decides where each op runs, without changing the IR.

#ifndef RABBET_LIB_TARGET_PLACEMENT_PLACER_H
#define RABBET_LIB_TARGET_PLACEMENT_PLACER_H

#include "Regions.h"
#include "Wishes.h"

namespace rabbet::placement {

struct Decision {
  const Target *target = nullptr;
  std::string reason;
  bool keepsRegion = false;
};

struct Placement {
  /// For each op that runs. The host has the rest.
  llvm::DenseMap<mlir::Operation *, Decision> decisions;
  std::vector<Part> parts;
};

/// The ops that compute a tensor, in branches and loops too, in program order.
OpList findComputingOps(mlir::func::FuncOp function);

/// The `graph` ops whose results are needed and are not known while compiling,
/// in program order.
OpList findRunningOps(mlir::func::FuncOp function);

/// Emits an error if a strict wish cannot be met.
mlir::FailureOr<Placement> place(mlir::func::FuncOp function,
                                 const Targets &targets, const Wishes &wishes);

} // namespace rabbet::placement

#endif // RABBET_LIB_TARGET_PLACEMENT_PLACER_H
