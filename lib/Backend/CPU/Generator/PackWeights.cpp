// Moves the right operand of each product into a kernel of its own, which
// writes it in panels. For weights, that kernel runs at compile time.

#include "Packing.h"
#include "Tile.h"
#include "Winograd.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "rabbet/Backend/CPU/Passes.h"
#include "rabbet/Dialect/TIR/Transforms/Staging.h"
#include "rabbet/Support/Weights.h"
#include "llvm/ADT/SetOperations.h"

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
                             Packing packing, Value packed) {
  PackedShape shape = PackedShape::of(e, product, packing);
  if (!packing.winograd)
    return shape.pack(e, product, packed);
  Indices sizes = shape.getSizes();
  Indices extents = sizes;
  extents[2] = extents[3] = 1;
  e.parallel(extents, [&](ArrayRef<Index> at) {
    Index column = at[1] * shape.panel + at.back();
    transformWinogradWeights(
        e, packing.winograd,
        [&](int64_t y, int64_t x) {
          return shape.read(e, product, at[0], {y, x, at[4]}, column);
        },
        [&](int64_t y, int64_t x, Value weight) {
          e.store(weight, packed,
                  linearize({at[0], at[1], y, x, at[4], at[5]}, sizes));
        });
  });
}

namespace {
struct Site : tir::ProductSite {
  Packing packing;
};
} // namespace

static void pack(Site &site, SymbolTable &symbols) {
  MLIRContext *context = site.product->getContext();
  Type element = site.packing.winograd ? Float32Type::get(context)
                                       : tir::getYieldedType(site.getRhs());
  auto getSize = [&](tir::Emitter &e, Operation *product) {
    return PackedShape::of(e, product, site.packing).getSize();
  };
  auto fill = [&](tir::Emitter &e, Operation *product, Value packed) {
    emitPackingLoops(e, product, site.packing, packed);
  };
  auto use = [&](tir::Emitter &, Value packed) {
    setPacked(site, packed, site.packing.getAttr(context));
  };
  stageOperand(site, {"pack", element, getSize, fill, use}, symbols);
}

static int64_t choosePanel(Operation *product, const Machine &machine) {
  auto conv = dyn_cast<tir::ConvOp>(product);
  if (conv && isDepthwise(conv))
    return machine.lanes;
  std::optional<int64_t> columns =
      conv ? conv.getFiltersAttr().getInt()
           : getConstantIntValue(cast<tir::MatmulOp>(product).getColumns());
  return chooseTileVectors(machine, columns) * machine.lanes;
}

/// Whether all that the site's right operand reads is among `constants`.
static bool hasConstantRhs(Site &site, const DenseSet<Value> &constants) {
  auto isConstant = [&](memref::LoadOp load) {
    auto argument = dyn_cast<BlockArgument>(load.getMemRef());
    return argument && llvm::all_of(site.calls, [&](tir::CallOp call) {
             return constants.contains(
                 call.getOperand(argument.getArgNumber()));
           });
  };
  return !site.getRhs()
              .walk([&](memref::LoadOp load) {
                return WalkResult(success(isConstant(load)));
              })
              .wasInterrupted();
}

static bool allowsWinograd(Operation *op) {
  auto option = tir::getTarget(op).getOptions().getAs<BoolAttr>("winograd");
  return !option || option.getValue();
}

namespace {
struct PackWeights : rabbet::cpu::impl::PackWeightsBase<PackWeights> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Machine> machine = describeMachine(module);
    if (failed(machine))
      return signalPassFailure();

    SymbolTable symbols(module);
    DenseSet<Value> constants;
    DenseSet<Attribute> weights;
    int64_t weightBytes = 0;
    module.walk([&](Operation *op) {
      if (auto weight = dyn_cast<tir::WeightOp>(op)) {
        constants.insert(weight);
        if (weights.insert(weight.getValue()).second)
          weightBytes += weight.getValue().getNumElements() *
                         getElementBytes(weight.getValue().getElementType());
      } else if (auto call = dyn_cast<tir::CallOp>(op)) {
        if (call.getSizes().empty() &&
            llvm::set_is_subset(llvm::to_vector(call.getInputs()), constants))
          constants.insert_range(call.getOutputs());
      }
    });

    std::vector<Site> sites;
    for (tir::ProductSite &site : tir::findUnpackedProducts(module))
      if (!isDeviceKernel(site.kernel))
        sites.push_back({site, {}});

    SmallVector<WinogradCandidate> candidates;
    for (Site &site : sites) {
      auto conv = dyn_cast<tir::ConvOp>(site.product);
      if (conv && allowsWinograd(conv) && canUseWinograd(conv) &&
          hasConstantRhs(site, constants))
        candidates.push_back(
            {conv, std::ssize(site.calls), &site.packing.winograd});
    }
    chooseWinogradTiles(candidates, *machine, weightBytes);
    for (Site &site : sites) {
      site.packing.panel = choosePanel(
          site.product,
          site.packing.winograd ? *machine : machine->forProduct(site.product));
      pack(site, symbols);
    }
    if (!machine->hasHalfArithmetic &&
        std::ranges::any_of(sites, allowsHalfSums, &Site::product))
      emitWarning(UnknownLoc::get(&getContext()),
                  "this CPU accumulates in float32, wider than the float16 "
                  "that was asked for");
  }
};
} // namespace
