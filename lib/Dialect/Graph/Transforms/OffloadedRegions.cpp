#include "rabbet/Dialect/Graph/Transforms/OffloadedRegions.h"

#include "rabbet/Dialect/TIR/IR/TIR.h"

using namespace mlir;

namespace rabbet {

bool isOffloaded(func::FuncOp function) {
  return function.isPrivate() &&
         function->hasAttrOfType<tir::TargetAttr>(tir::targetAttrName);
}

SmallVector<func::FuncOp> getRegions(ModuleOp module, StringRef kind) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [&](func::FuncOp function) {
        return isOffloaded(function) &&
               tir::getTarget(function).getKind() == kind;
      });
}

OpList getFunctionsFor(Operation *root, StringRef kind) {
  OpList functions;
  root->walk<WalkOrder::PreOrder>([&](func::FuncOp function) {
    if (kind ==
        (isOffloaded(function) ? tir::getTarget(function).getKind() : ""))
      functions.push_back(function);
    return WalkResult::skip();
  });
  return functions;
}

} // namespace rabbet
