// Launches, and what the items of a workgroup do together.

#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_WORKGROUP_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_WORKGROUP_H

#include "Device.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::opencl {

using tir::Emitter;
using tir::Index;
using tir::Indices;
using tir::Values;
using Position = llvm::ArrayRef<Index>;

class Workgroup {
public:
  /// An item on its own.
  Workgroup() = default;
  Workgroup(mlir::gpu::LaunchOp launch, int64_t size)
      : launch(launch), size(size) {}

  int64_t getSize() const { return size; }
  Index getItem(Emitter &e) const;

  /// Allocates local memory.
  mlir::Value allocate(mlir::Type elementType, int64_t count) const;
  void barrier(Emitter &e) const;

  /// Shares out positions, so that neighbouring items take neighbouring ones.
  void forEach(Emitter &e, Position extents,
               llvm::function_ref<void(Position)> body) const;

  /// Gives every item the combination of the `own` scalars of all.
  mlir::Value reduce(
      Emitter &e, mlir::Value own,
      llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine) const;

private:
  mlir::gpu::LaunchOp launch;
  int64_t size = 1;
};

/// Launches a group of `items` for each position. Grids have one dimension,
/// since drivers limit the others to 65535.
void launchGroups(Emitter &e, Position extents, int64_t items,
                  llvm::function_ref<void(const Workgroup &, Position)> body);

/// Has some item run `body` for each position.
void launchItems(Emitter &e, const Device &device, Position extents,
                 llvm::function_ref<void(Position)> body);

/// Tests `at < end`, for an `at` below `end` rounded up to a multiple of
/// `step`. Null if `step` is known to divide `end`, since the test then always
/// holds.
mlir::Value isBelow(Emitter &e, Index at, Index end, int64_t step);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_WORKGROUP_H
