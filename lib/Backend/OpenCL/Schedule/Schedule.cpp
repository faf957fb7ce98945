#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "rabbet/Backend/OpenCL/Passes.h"

namespace rabbet::opencl {
#define GEN_PASS_DEF_SCHEDULE
#include "rabbet/Backend/OpenCL/Passes.h.inc"
} // namespace rabbet::opencl

namespace {
struct SchedulePass : rabbet::opencl::impl::ScheduleBase<SchedulePass> {
  void runOnOperation() override {}
};
} // namespace
