// Moves the right operand of each product into a kernel of its own, which
// writes it in panels. For weights, that kernel runs at compile time.

#include "Packing.h"
#include "Tile.h"
#include "Winograd.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "rabbet/Backend/CPU/Passes.h"
#include "rabbet/Support/Weights.h"
#include "llvm/ADT/MapVector.h"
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

static Region &getRhs(Operation *product) { return product->getRegion(1); }

static void emitPackingLoops(tir::Emitter &e, Operation *product,
                             Packing packing, Value packed) {
  PackedShape shape = PackedShape::of(e, product, packing);
  Region &rhs = getRhs(product);
  Type type = rhs.front().getTerminator()->getOperand(0).getType();
  auto read = [&](Index batch, ArrayRef<Index> depth, Index column) {
    Indices position{batch * shape.columns + column};
    llvm::append_range(position, depth);
    if (isa<tir::MatmulOp>(product))
      position = {batch, depth[0], column};
    bool isPadded = shape.columns.getKnownDivisor() % shape.panel != 0;
    return e.choose(
        isPadded ? e.less(column, shape.columns) : Value(), type,
        [&] { return e.call(rhs, position); },
        [&] { return e.number(type, 0); });
  };

  Indices sizes{shape.batch, shape.getPanels()};
  sizes.append(shape.depthSizes);
  sizes.push_back(shape.panel);
  Indices extents = sizes;
  if (packing.winograd)
    extents[2] = extents[3] = 1;
  e.parallel(extents, [&](ArrayRef<Index> at) {
    Index column = at[1] * shape.panel + at.back();
    if (!packing.winograd)
      return e.store(read(at[0], at.drop_front(2).drop_back(), column), packed,
                     linearize(at, sizes));
    transformWinogradWeights(
        e, packing.winograd,
        [&](int64_t y, int64_t x) {
          return read(at[0], {y, x, at[4]}, column);
        },
        [&](int64_t y, int64_t x, Value weight) {
          e.store(weight, packed,
                  linearize({at[0], at[1], y, x, at[4], at[5]}, sizes));
        });
  });
}

/// Repeats, in the host, the arithmetic that gives a size in a kernel.
static Value computeInHost(OpBuilder &builder, Value size, IRMapping &mapping) {
  if (Value known = mapping.lookupOrNull(size))
    return known;
  for (Value operand : size.getDefiningOp()->getOperands())
    computeInHost(builder, operand, mapping);
  builder.clone(*size.getDefiningOp(), mapping);
  return mapping.lookup(size);
}

/// Outputs stay, used or not.
static void dropUnusedOperands(tir::KernelOp kernel,
                               ArrayRef<tir::CallOp> calls) {
  kernel.getBody()->walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
  size_t outputs = tir::CallOp(calls.front()).getOutputs().size();
  for (unsigned index = kernel.getNumArguments() - outputs; index-- > 0;) {
    if (!kernel.getArgument(index).use_empty())
      continue;
    (void)kernel.eraseArgument(index);
    for (tir::CallOp call : calls) {
      size_t sizes = call.getSizes().size();
      if (index < sizes)
        call.getSizesMutable().erase(index);
      else
        call.getInputsMutable().erase(index - sizes);
    }
  }
}

namespace {
struct Site {
  tir::KernelOp kernel;
  Operation *product;
  SmallVector<tir::CallOp> calls;
  Packing packing;
};
} // namespace

/// A copy of the site's kernel that only packs, into a last argument.
static tir::KernelOp buildPackingKernel(const Site &site, MemRefType type,
                                        SymbolTable &symbols) {
  tir::KernelOp original = site.kernel;
  OpBuilder builder(original);
  auto kernel = tir::KernelOp::create(builder, original.getLoc(),
                                      ("pack_" + original.getSymName()).str());
  kernel->setDiscardableAttrs(original->getDiscardableAttrDictionary());
  symbols.insert(kernel);
  IRMapping mapping;
  size_t outputs = tir::CallOp(site.calls.front()).getOutputs().size();
  for (BlockArgument argument : original.getArguments().drop_back(outputs))
    mapping.map(argument, kernel.addArgument(kernel.getNumArguments(),
                                             argument.getType()));
  Value packed = kernel.addArgument(kernel.getNumArguments(), type);

  builder.setInsertionPointToEnd(kernel.getBody());
  for (Operation &op : llvm::make_range(original.getBody()->begin(),
                                        site.product->getIterator()))
    if (isMemoryEffectFree(&op))
      builder.clone(op, mapping);
  Operation *product = builder.clone(*site.product, mapping);
  tir::Emitter e(product);
  emitPackingLoops(e, product, site.packing, packed);
  product->erase();
  return kernel;
}

static void pack(Site &site, SymbolTable &symbols) {
  Region &rhs = getRhs(site.product);
  Type element = site.packing.winograd
                     ? Float32Type::get(rhs.getContext())
                     : rhs.front().getTerminator()->getOperand(0).getType();
  MemRefType type = tir::getBufferType(element);
  tir::KernelOp packer = buildPackingKernel(site, type, symbols);

  tir::Emitter e(site.product);
  Value size =
      e.value(PackedShape::of(e, site.product, site.packing).getSize());
  unsigned position =
      site.kernel.getNumArguments() - site.calls[0].getOutputs().size();
  SmallVector<tir::CallOp> packerCalls;
  for (tir::CallOp call : site.calls) {
    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(site.kernel.getArguments(), call.getKernelOperands());
    Value buffer = memref::AllocOp::create(
        builder, call.getLoc(), type, computeInHost(builder, size, mapping));
    packerCalls.push_back(tir::CallOp::create(
        builder, call.getLoc(), packer.getSymName(), call.getSizes(),
        call.getInputs(), buffer, Value()));
    call.getInputsMutable().append(buffer);
  }

  Value packed = site.kernel.addArgument(position, type);
  if (auto conv = dyn_cast<tir::ConvOp>(site.product))
    conv.getPackedMutable().assign(packed);
  else
    cast<tir::MatmulOp>(site.product).getPackedMutable().assign(packed);
  site.product->setAttr("packing", site.packing.getAttr(e.getContext()));
  rhs.dropAllReferences();
  rhs.getBlocks().clear();
  dropUnusedOperands(packer, packerCalls);
  dropUnusedOperands(site.kernel, site.calls);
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
  return !getRhs(site.product)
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
    llvm::MapVector<Operation *, SmallVector<tir::CallOp>> callers;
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
        callers[symbols.lookup(call.getKernel())].push_back(call);
        if (call.getSizes().empty() &&
            llvm::set_is_subset(llvm::to_vector(call.getInputs()), constants))
          constants.insert_range(call.getOutputs());
      }
    });

    std::vector<Site> sites;
    for (auto &[op, calls] : callers) {
      auto kernel = cast<tir::KernelOp>(op);
      for (Operation &product : *kernel.getBody())
        if (isa<tir::MatmulOp, tir::ConvOp>(product) &&
            !getRhs(&product).empty())
          sites.push_back(
              {kernel, &product, calls, {choosePanel(&product, *machine)}});
    }

    SmallVector<WinogradCandidate> candidates;
    for (Site &site : sites) {
      auto conv = dyn_cast<tir::ConvOp>(site.product);
      if (conv && allowsWinograd(conv) && canUseWinograd(conv) &&
          hasConstantRhs(site, constants))
        candidates.push_back(
            {conv, std::ssize(site.calls), &site.packing.winograd});
    }
    chooseWinogradTiles(candidates, *machine, weightBytes);
    for (Site &site : sites)
      pack(site, symbols);
  }
};
} // namespace
