// Which buffer of the host function holds each tensor.

#include "HostBuilder.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rabbet;

/// Buffers are flat, so a reshape shares its input's.
Value HostBuilder::skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<graph::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

MemRefType HostBuilder::getBufferType(Value tensor) {
  return tir::getBufferType(getElementTypeOrSelf(tensor));
}

/// Sources get a buffer only once a kernel needs one.
Value HostBuilder::getBuffer(Value tensor) {
  tensor = skipReshapes(tensor);
  for (const Scope &scope : scopes)
    if (Value buffer = scope.buffers.lookup(tensor))
      return buffer;
  if (auto constant = tensor.getDefiningOp<graph::ConstantOp>())
    return scopes.back().buffers[tensor] = tir::WeightOp::create(
               e, tensor.getLoc(), getBufferType(tensor), constant.getValue());
  Value buffer = getDestination(tensor);
  [[maybe_unused]] LogicalResult built =
      emitCall("source", tensor.getLoc(), {}, tensor, buffer);
  assert(succeeded(built) && "every source has a lowering");
  return buffer;
}

/// Where the block must leave `tensor`, or else a temporary.
Value HostBuilder::getDestination(Value tensor) {
  Scope &scope = scopes.back();
  Result *claim = scope.claims.lookup(tensor);
  if (!claim || !hasKnownSizes(claim->tensor))
    return scope.buffers[tensor] = e.emit<memref::AllocOp>(
               getBufferType(tensor), e.value(product(sizes(tensor))));
  claim->isInPlace = true;
  return scope.buffers[tensor] =
             claim->buffer ? claim->buffer : claim->destination(claim->tensor);
}
