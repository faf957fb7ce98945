#ifndef RABBET_LIB_BACKEND_OPENCL_SCHEDULE_NEST_H
#define RABBET_LIB_BACKEND_OPENCL_SCHEDULE_NEST_H

#include "Lanes.h"

namespace rabbet::opencl {

/// A parallel loop as steps, each of which takes a vector of its last
/// dimension.
class Nest {
public:
  Nest(Emitter &e, mlir::scf::ParallelOp loop, int64_t maxWidth);

  Indices getSteps() const;
  /// Emits one step of a loop that has no results.
  void emitStep(Position step);

  /// Emits the whole loop, and gives its results.
  Values emitShared(const Workgroup &group);

private:
  int64_t chooseWidth(int64_t most);
  Values widenBody(Emitter &emitter, mlir::ValueRange position, int64_t lanes);
  /// These give what the loop reduces.
  Values emitScalarBody(Position position);
  Values emitBody(Position position);

  Values emitReductionsInOrder();
  mlir::Value emitSharedReduction(const Workgroup &group,
                                  mlir::Operation *combiner);

  Emitter &e;
  mlir::scf::ParallelOp loop;
  Indices extents;
  int64_t width;
};

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_SCHEDULE_NEST_H
