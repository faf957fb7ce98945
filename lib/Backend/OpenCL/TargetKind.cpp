#include "rabbet/Backend/OpenCL/TargetKind.h"

#include "Schedule/Device.h"
#include "Support.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Target/MixedPrecision.h"
#include "rabbet/Target/Target.h"

using namespace mlir;

namespace rabbet::opencl {

static void addGraphPasses(const Target &target, Pipeline &pipeline) {
  Device device = cantFail(findDevice(target.get<std::string>("device")));
  pipeline.push_back({.pass = "graph-convert-layout",
                      .options = {{"layouts", device.layout.str()},
                                  {"target", kindName.str()}},
                      .level = 2});
}

static void addTIRPasses(const Target &, Pipeline &pipeline) {
  pipeline.push_back({.pass = "tir-opencl-pack-weights", .essential = true});
}

static void addCodePasses(const Target &, Pipeline &pipeline) {
  for (const char *pass : {"tir-opencl-schedule", "tir-opencl-emit"})
    pipeline.push_back({.pass = pass, .essential = true});
}

TargetKind getTargetKind() {
  TargetKind kind{
      .name = kindName.str(),
      .summary = "Kernels for an OpenCL device, as SPIR-V and as OpenCL C",
      .role = TargetRole::Device,
      .options = {{"device",
                   std::string("generic"),
                   "the sort of device that the schedules are made for",
                   {"generic", "adreno", "cpu"}}},
      .hooks = {{Hook::Graph, addGraphPasses},
                {Hook::TIR, addTIRPasses},
                {Hook::TIRToCode, addCodePasses}},
      .codegen = Codegen{
          .checkSupport = [](Operation *op,
                             const Target &) { return checkSupport(op); },
          // Whoever names a device wants the model on it.
          .isHeavy =
              [](Operation *op) {
                return !isa<graph::ReshapeOp>(op) && op->getNumOperands() != 0;
              }}};
  addMixedPrecision(kind);
  return kind;
}

} // namespace rabbet::opencl
