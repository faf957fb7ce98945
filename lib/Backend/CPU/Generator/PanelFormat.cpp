#include "PanelFormat.h"

#include "Winograd.h"

#include <numeric>

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;

DictionaryAttr PanelFormat::getAttr(MLIRContext *context) const {
  Builder builder(context);
  NamedAttrList entries;
  entries.set("panel", builder.getI64IntegerAttr(panel));
  if (winograd)
    entries.set("winograd", builder.getI64IntegerAttr(winograd));
  return entries.getDictionary(context);
}

FailureOr<PanelFormat> PanelFormat::of(Operation *op) {
  auto entries = op->getAttrOfType<DictionaryAttr>("packing");
  if (!entries)
    return op->emitOpError("must go through tir-cpu-pack-weights first");
  auto get = [&](StringRef name) {
    auto entry = entries.getAs<IntegerAttr>(name);
    return entry ? entry.getValue().getSExtValue() : 0;
  };
  PanelFormat format{get("panel"), get("winograd")};
  auto conv = dyn_cast<tir::ConvOp>(op);
  // Any width runs, since a product of weights may have been packed for a
  // device. This only keeps the code of a tile within bounds.
  constexpr int64_t widest = 512;
  bool fitsTiles = format.panel > 0 && format.panel <= widest;
  bool fitsWinograd = format.winograd == 0 ||
                      (conv && findWinogradObstacle(conv).empty() &&
                       llvm::is_contained(winogradTiles, format.winograd));
  if (!fitsTiles || !fitsWinograd)
    return op->emitOpError("was packed for another target: ") << entries;
  return format;
}

Machine PanelFormat::fit(const Machine &machine, Operation *op) const {
  Machine fitted = winograd ? machine : machine.forProduct(op);
  auto conv = dyn_cast<tir::ConvOp>(op);
  fitted.lanes =
      conv && isDepthwise(conv) ? panel : std::gcd(fitted.lanes, panel);
  return fitted;
}

PackedShape PackedShape::of(tir::Emitter &e, Operation *op,
                            PanelFormat format) {
  PackedShape shape{PanelShape::of(e, op, format.panel)};
  if (format.winograd)
    shape.depthSizes[0] = shape.depthSizes[1] = format.winograd + 2;
  return shape;
}
