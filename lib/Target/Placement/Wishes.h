// What has been asked for single ops, ahead of the targets' priority.

#ifndef RABBET_LIB_TARGET_PLACEMENT_WISHES_H
#define RABBET_LIB_TARGET_PLACEMENT_WISHES_H

#include "rabbet/Target/Placement.h"

namespace rabbet::placement {

/// The op is offered to this target alone.
struct Wish {
  const Target *target = nullptr;

  /// Why it is there, if it ends up there.
  std::string reason;

  /// It is an error if the target declines. Otherwise the host takes the op.
  bool isStrict = true;

  /// Its region needs no heavy op.
  bool keepsRegion = true;
};

using Wishes = llvm::DenseMap<mlir::Operation *, Wish>;

/// These add to `wishes`, and replace what is there for the same op.
llvm::Error addChoices(mlir::func::FuncOp function, const Targets &targets,
                       llvm::ArrayRef<std::string> items, Wishes &wishes);
llvm::Error addTags(mlir::func::FuncOp function, const Targets &targets,
                    Wishes &wishes);
llvm::Error addPins(mlir::func::FuncOp function, const Targets &targets,
                    llvm::ArrayRef<std::string> pins, Wishes &wishes);

} // namespace rabbet::placement

#endif // RABBET_LIB_TARGET_PLACEMENT_WISHES_H
