#include "rabbet/Dialect/TIR/Transforms/BlobUses.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "rabbet/Support/Weights.h"

using namespace mlir;
using namespace rabbet::tir;

BlobUses::BlobUses(ModuleOp module) {
  module.walk([&](Operation *op) {
    if (!op->getParentOfType<KernelOp>())
      add(op);
  });
}

void BlobUses::add(Operation *op) {
  op->getAttrDictionary().walk([&](DenseResourceElementsAttr resource) {
    ++counts[resource.getRawHandle().getResource()];
  });
}

void BlobUses::eraseIfUnused(WeightOp weight) {
  if (!weight.use_empty())
    return;
  auto resource = dyn_cast<DenseResourceElementsAttr>(weight.getValue());
  weight.erase();
  if (resource && --counts[resource.getRawHandle().getResource()] == 0)
    releaseWeight(resource);
}
