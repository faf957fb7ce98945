// Moves the right operand of each product into a kernel of its own, which
// writes it in panels. For weights, that kernel runs at compile time.

#include "PanelChoice.h"
#include "Winograd.h"
#include "rabbet/Backend/CPU/Passes.h"

namespace rabbet::cpu {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "rabbet/Backend/CPU/Passes.h.inc"
} // namespace rabbet::cpu

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;
using tir::Index;
using tir::Indices;

static void emitPackingLoops(tir::Emitter &e, Operation *product,
                             PanelFormat format, Value packed) {
  PackedShape shape = PackedShape::of(e, product, format);
  if (!format.winograd)
    return shape.pack(e, product, packed);
  Indices sizes = shape.getSizes();
  Indices extents = sizes;
  extents[2] = extents[3] = 1;
  e.parallel(extents, [&](ArrayRef<Index> at) {
    Index column = at[1] * shape.panel + at.back();
    transformWinogradWeights(
        e, format.winograd,
        [&](int64_t y, int64_t x) {
          return shape.read(e, product, at[0], {y, x, at[4]}, column);
        },
        [&](int64_t y, int64_t x, Value weight) {
          e.store(weight, packed,
                  linearize({at[0], at[1], y, x, at[4], at[5]}, sizes));
        });
  });
}

static void pack(tir::ProductSite &site, PanelFormat format,
                 SymbolTable &symbols) {
  MLIRContext *context = site.product->getContext();
  Type element = format.winograd ? Float32Type::get(context)
                                 : tir::getYieldedType(site.getRhs());
  auto getSize = [&](tir::Emitter &e, Operation *product) {
    return PackedShape::of(e, product, format).getSize();
  };
  auto fill = [&](tir::Emitter &e, Operation *product, Value packed) {
    emitPackingLoops(e, product, format, packed);
  };
  auto use = [&](tir::Emitter &, Value packed) {
    setPacked(site, packed, format.getAttr(context));
  };
  stageOperand(site, {"pack", element, getSize, fill, use}, symbols);
}

namespace {
struct PackWeights : rabbet::cpu::impl::PackWeightsBase<PackWeights> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Machine> machine = describeMachine(module);
    if (failed(machine))
      return signalPassFailure();

    SymbolTable symbols(module);
    bool asksForHalfSums = false;
    for (auto &[site, format] : choosePanelFormats(module, *machine)) {
      pack(site, format, symbols);
      asksForHalfSums |= allowsHalfSums(site.product);
    }
    if (asksForHalfSums && !machine->hasHalfArithmetic)
      emitWarning(UnknownLoc::get(&getContext()),
                  "this CPU accumulates in float32, wider than the float16 "
                  "that was asked for");
  }
};
} // namespace
