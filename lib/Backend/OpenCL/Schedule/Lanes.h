// An item's short vectors. A width is a power of two, and a value of one lane
// is a scalar.

#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_LANES_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_LANES_H

#include "Workgroup.h"
#include "rabbet/Dialect/TIR/Transforms/Widener.h"

namespace rabbet::opencl {

mlir::Type getLanesType(mlir::Type elementType, int64_t width);
int64_t getWidth(mlir::Value lanes);

/// The greatest width, up to `most`, that is known to divide `size`.
int64_t getDividingWidth(Index size, int64_t most);
/// The least width that covers `size`, or else `most`.
int64_t getCoveringWidth(Index size, int64_t most);
/// How many of `width` lanes from `first`, a multiple of it, are below `end`.
Index countLanes(Index first, Index end, int64_t width);

mlir::Value loadLanes(Emitter &e, mlir::Value buffer, Index offset,
                      int64_t width);
void storeLanes(Emitter &e, mlir::Value lanes, mlir::Value buffer,
                Index offset);
mlir::Value getLane(Emitter &e, mlir::Value lanes, Index lane);
mlir::Value joinLanes(Emitter &e, mlir::ValueRange scalars);
mlir::Value splat(Emitter &e, mlir::Value scalar, int64_t width);

/// `sum + scalar * lanes`
mlir::Value addProduct(Emitter &e, mlir::Value sum, mlir::Value scalar,
                       mlir::Value lanes);

/// Runs `emit` on trial, and discards its ops if they need masks or gathers.
/// OpenCL has neither, so scalar code for each lane is then no slower.
std::optional<Values> tryOnVectors(Emitter &e,
                                   llvm::function_ref<Values(Emitter &)> emit);
/// Whether `tryOnVectors` would keep it.
bool suitsVectors(Emitter &e, llvm::function_ref<Values(Emitter &)> emit);

/// Neighbouring positions along one of the arguments of a region.
struct Lanes {
  size_t axis;
  int64_t width;
  /// How many of the lanes are within bounds; at least one.
  Index count = width;
};

/// Emits a contraction's region, and gives what it yields in `f32`.
mlir::Value callOnLanes(Emitter &e, mlir::Region &region, Position position,
                        Lanes lanes, mlir::Value element = nullptr);

/// Visits the first `count` rows of a tile that is `vectors` wide. Each trip of
/// the loop shifts the tile up by one row, so that `body` is emitted once, for
/// the top row. Indexing the rows instead would put the tile in memory.
void forEachRow(Emitter &e, mlir::ValueRange tile, int64_t vectors, Index count,
                llvm::function_ref<void(Index, mlir::ValueRange)> body);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_LANES_H
