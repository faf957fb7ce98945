#include "rabbet/Backend/OpenCL/Passes.h"

namespace rabbet::opencl {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "rabbet/Backend/OpenCL/Passes.h.inc"
} // namespace rabbet::opencl

namespace {
struct PackWeightsPass
    : rabbet::opencl::impl::PackWeightsBase<PackWeightsPass> {
  void runOnOperation() override {}
};
} // namespace
