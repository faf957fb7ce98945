#include "rabbet/Dialect/TIR/IR/TIR.h"

using namespace mlir;
using namespace rabbet::tir;

StringAttr rabbet::tir::getDevice(Type buffer) {
  return dyn_cast_if_present<StringAttr>(
      cast<MemRefType>(buffer).getMemorySpace());
}

MemRefType rabbet::tir::getBufferTypeOn(StringAttr device, Type buffer) {
  return MemRefType::Builder(cast<MemRefType>(buffer)).setMemorySpace(device);
}

bool rabbet::tir::isDeviceBufferType(Type type) {
  return isa<MemRefType>(type) && getDevice(type) &&
         isBufferType(getBufferTypeOn(nullptr, type));
}

bool rabbet::tir::isDeviceKernel(KernelOp kernel) {
  auto own = kernel->getAttrOfType<TargetAttr>(targetAttrName);
  TargetAttr host = getTarget(kernel->getParentOp());
  return own && (!host || host.getKind() != own.getKind());
}

LogicalResult DeviceBinaryOp::verify() {
  if (!getBlob().getElementType().isInteger(8))
    return emitOpError("needs a blob of bytes");
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!symbols.lookupNearestSymbolFrom<DeviceBinaryOp>(*this, getBinaryAttr()))
    return emitOpError() << getBinaryAttr() << " is not a device binary";
  return success();
}

LogicalResult CopyOp::verify() {
  MemRefType from = getSource().getType(), to = getDestination().getType();
  if (from.getElementType() != to.getElementType())
    return emitOpError("cannot change the type of the elements");
  if (isBufferType(from) == isBufferType(to))
    return emitOpError("needs one buffer on the host and one on a device");
  return success();
}

LogicalResult DeviceWeightOp::verify() {
  if (!getWeight().getDefiningOp<WeightOp>() ||
      getBufferTypeOn(nullptr, getType()) != getWeight().getType())
    return emitOpError("needs a weight with the same type of elements");
  return success();
}
