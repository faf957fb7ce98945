#include "Device.h"

#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/Errors.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::opencl;

static Device describeAdreno() {
  Device device;
  device.name = "adreno";
  // A texel is four channels, and only textures go through the first cache.
  device.layout = "NCHW4c";
  device.hasTextures = true;
  // The texture cache shares operands among items without any barrier.
  device.localDepth = 0;
  return device;
}

/// For drivers that run a workgroup as a loop on one core, with 16 registers of
/// 8 floats.
static Device describeCPU() {
  Device device;
  device.name = "cpu";
  device.lanes = 8;
  // Addresses then step through loops with no conversion.
  device.prefersWideIndices = true;
  device.hasFma = true;
  // Given more items, drivers vectorise across them, which puts a tile's sums
  // in memory.
  device.groupItems = device.minGroupItems = 1;
  // Several for each core of a large machine, so that the cores end together.
  device.tasks = 128;
  // 12 sums leave registers for a row of the right operand and one scalar.
  device.tileSums = 12;
  device.maxTileRows = 6;
  device.maxTileVectors = 3;
  // A CPU broadcasts a scalar for free as it loads it, whereas a lane of a
  // loaded vector takes a shuffle.
  device.depthLanes = 1;
  // Local memory is ordinary memory, so copying into it gains nothing.
  device.localDepth = 0;
  // Half of the least second-level cache.
  device.cacheBytes = 256 << 10;
  // The inner loop has no cycle to spare for a test or a conversion.
  device.preparesRows = true;
  // With few rows a product is bound by memory, so a tile's padding rows cost
  // nothing, and no other schedule is needed.
  device.fewRows = 0;
  // Eight sums hide the latency of two multiply-add units. So do four keys by
  // two registers of queries.
  device.depthwisePixels = 8;
  device.blockQueries = device.queryLanes = 16;
  device.blockKeys = 64;
  return device;
}

llvm::Expected<Device> opencl::findDevice(StringRef name) {
  std::vector<std::string> names;
  for (const Device &device : {Device(), describeAdreno(), describeCPU()}) {
    if (device.name == name)
      return device;
    names.push_back(device.name.str());
  }
  return makeUnknownNameError("device", name, names);
}

FailureOr<Device> opencl::describeDevice(Operation *op) {
  auto name = tir::getTarget(op).getOptions().getAs<StringAttr>("device");
  llvm::Expected<Device> device = name ? findDevice(name) : Device();
  if (!device)
    return emitError(op->getLoc(), toString(device.takeError()));
  return *device;
}

bool opencl::isOpenCLKernel(Operation *op) {
  auto target = op->getAttrOfType<tir::TargetAttr>(tir::targetAttrName);
  return isa<tir::KernelOp>(op) && target && target.getKind() == "opencl";
}
