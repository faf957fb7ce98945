#include "Packing.h"

#include "Winograd.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;

DictionaryAttr Packing::getAttr(MLIRContext *context) const {
  Builder builder(context);
  NamedAttrList entries;
  entries.set("panel", builder.getI64IntegerAttr(panel));
  if (winograd)
    entries.set("winograd", builder.getI64IntegerAttr(winograd));
  return entries.getDictionary(context);
}

FailureOr<Packing> Packing::of(Operation *op, const Machine &machine) {
  auto entries = op->getAttrOfType<DictionaryAttr>("packing");
  if (!entries)
    return op->emitOpError("must go through tir-cpu-pack-weights first");
  auto get = [&](StringRef name) {
    auto entry = entries.getAs<IntegerAttr>(name);
    return entry ? entry.getValue().getSExtValue() : 0;
  };
  Packing packing{get("panel"), get("winograd")};
  auto conv = dyn_cast<tir::ConvOp>(op);
  int64_t widest = machine.lanes * (conv && isDepthwise(conv) ? 1 : 4);
  bool fitsTiles = packing.panel > 0 && packing.panel % machine.lanes == 0 &&
                   packing.panel <= widest;
  bool fitsWinograd = packing.winograd == 0 ||
                      (conv && canUseWinograd(conv) &&
                       llvm::is_contained(winogradTiles, packing.winograd));
  if (!fitsTiles || !fitsWinograd)
    return op->emitOpError("was packed for another target: ") << entries;
  return packing;
}

PackedShape PackedShape::of(tir::Emitter &e, Operation *op, Packing packing) {
  if (auto matmul = dyn_cast<tir::MatmulOp>(op))
    return {e.index(matmul.getBatch()),
            {e.index(matmul.getDepth())},
            e.index(matmul.getColumns()),
            packing.panel};
  auto conv = cast<tir::ConvOp>(op);
  tir::Indices depthSizes(conv.getWindow().begin(), conv.getWindow().end());
  if (packing.winograd)
    depthSizes.assign(2, packing.winograd + 2);
  depthSizes.push_back(conv.getChannelsAttr().getInt());
  int64_t groups = conv.getGroupsAttr().getInt();
  if (isDepthwise(conv))
    return {1, depthSizes, groups, packing.panel};
  return {groups, depthSizes, conv.getFiltersAttr().getInt(), packing.panel};
}

bool cpu::isDepthwise(tir::ConvOp conv) {
  // The window's last axis is unrolled.
  constexpr int64_t maxWindow = 64;
  return conv.getChannels() == 1 && conv.getFilters() == 1 &&
         conv.getWindow().back() <= maxWindow;
}
