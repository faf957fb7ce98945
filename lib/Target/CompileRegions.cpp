// This comes after constants are evaluated, so that a codegen gets weights with
// batch norms and transposes already folded in.

#include "rabbet/Target/CompileRegions.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Pass/Pass.h"
#include "rabbet/Base/Abi.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/TIR/Transforms/BlobUses.h"
#include "rabbet/Support/Weights.h"
#include "rabbet/Target/ModuleTargets.h"

using namespace mlir;

namespace rabbet {
namespace {

ElementsAttr copyToWeight(ShapedType type, ArrayRef<char> bytes) {
  return getWeightAttr(type, HeapAsmResourceBlob::allocateAndCopyWithAlign(
                                 bytes, abi::alignment));
}

/// A weight is flat and signless once it has been computed, and reshapes leave
/// no trace on it. Null if its data is missing.
ElementsAttr retype(ElementsAttr weight, ShapedType type) {
  SmallVector<char> storage;
  FailureOr<ArrayRef<char>> bytes = getWeightBytes(weight, storage);
  if (failed(bytes))
    return {};
  if (weight.getType() == type)
    return weight;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(weight))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  return copyToWeight(type, *bytes);
}

/// Turns the arguments that are weights into constants of `region`, takes them
/// out of `call`, and adds them to `bound`.
LogicalResult bindWeights(tir::LibraryCallOp call, func::FuncOp region,
                          SetVector<tir::WeightOp> &bound) {
  auto b = OpBuilder::atBlockBegin(&region.front());
  BitVector erased(region.getNumArguments());
  SmallVector<Value> sizes, inputs;
  ValueRange sizesLeft = call.getSizes();
  for (auto [argument, input] :
       llvm::zip_equal(region.getArguments(), call.getInputs())) {
    auto type = cast<RankedTensorType>(argument.getType());
    ValueRange ownSizes = sizesLeft.take_front(type.getRank());
    sizesLeft = sizesLeft.drop_front(type.getRank());
    auto weight = input.getDefiningOp<tir::WeightOp>();
    if (!weight || !type.hasStaticShape() ||
        type.getNumElements() != weight.getValue().getNumElements()) {
      llvm::append_range(sizes, ownSizes);
      inputs.push_back(input);
      continue;
    }
    ElementsAttr value = retype(weight.getValue(), type);
    if (!value)
      return emitError(weight.getLoc(),
                       "the data of a weight is elided or has the wrong "
                       "length; print the module with all of its resources");
    argument.replaceAllUsesWith(
        graph::ConstantOp::create(b, weight.getLoc(), type, value));
    erased.set(argument.getArgNumber());
    bound.insert(weight);
  }
  llvm::append_range(sizes, sizesLeft);
  call.getSizesMutable().assign(sizes);
  call.getInputsMutable().assign(inputs);
  return region.eraseArguments(erased);
}

/// Without the size expressions, which belong to the `graph` dialect.
FunctionType getSignature(func::FuncOp region) {
  auto strip = [](TypeRange types) {
    return llvm::map_to_vector(types, [](Type type) -> Type {
      return cast<RankedTensorType>(type).dropEncoding();
    });
  };
  return FunctionType::get(region.getContext(),
                           strip(region.getArgumentTypes()),
                           strip(region.getResultTypes()));
}

class RegionCompiler {
public:
  RegionCompiler(ModuleOp module, const Targets &targets)
      : module(module), targets(targets), symbols(module), blobs(module) {}

  LogicalResult run() {
    llvm::MapVector<func::FuncOp, SmallVector<tir::LibraryCallOp>> callers;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPrivate() && isOffloaded(function))
        callers[function];
    module.walk([&](tir::LibraryCallOp call) {
      if (auto region = symbols.lookup<func::FuncOp>(call.getCallee()))
        callers[region].push_back(call);
    });

    for (auto &[region, calls] : callers) {
      if (calls.empty()) {
        symbols.erase(region);
        continue;
      }
      // Each call has weights of its own.
      for (tir::LibraryCallOp call : llvm::drop_begin(calls)) {
        func::FuncOp copy = region.clone();
        call.setCallee(symbols.insert(copy, region->getIterator()));
        if (failed(compile(call, copy)))
          return failure();
      }
      if (failed(compile(calls.front(), region)))
        return failure();
    }
    return success();
  }

private:
  /// Null after an error.
  const Target *findTarget(func::FuncOp region) {
    tir::TargetAttr wanted = tir::getTarget(region);
    StringRef kind = wanted ? wanted.getKind() : "";
    for (const Target &target : targets)
      if (const auto &codegen = target.getKind().codegen;
          target.getKind().name == kind && codegen && codegen->compile)
        return &target;
    emitError(region.getLoc())
        << "the region @" << region.getName() << " is for '" << kind
        << "', which is not a codegen among the module's targets";
    return nullptr;
  }

  LogicalResult compile(tir::LibraryCallOp call, func::FuncOp region) {
    const Target *target = findTarget(region);
    if (!target)
      return failure();
    if (region.isExternal())
      return region.emitError("a region needs a body");
    SetVector<tir::WeightOp> bound;
    if (failed(bindWeights(call, region, bound)))
      return failure();

    const Codegen &codegen = target->getKind().codegen.value();
    FunctionType signature = getSignature(region);
    FailureOr<std::string> blob = codegen.compile(region, *target);
    if (failed(blob))
      return failure();

    OpBuilder b(region);
    auto type = RankedTensorType::get(std::ssize(*blob), b.getI8Type());
    auto compiled = tir::CompiledRegionOp::create(
        b, region.getLoc(), region.getName(), signature,
        codegen.runtimeModule.name, codegen.runtimeModule.howToGet,
        copyToWeight(type, {blob->data(), blob->size()}));
    symbols.erase(region);
    symbols.insert(compiled);
    blobs.add(compiled);
    for (tir::WeightOp weight : bound)
      blobs.eraseIfUnused(weight);
    return success();
  }

  ModuleOp module;
  const Targets &targets;
  SymbolTable symbols;
  tir::BlobUses blobs;
};

class CompileRegions
    : public PassWrapper<CompileRegions, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CompileRegions)

  explicit CompileRegions(const TargetRegistry &registry)
      : registry(registry) {}

  StringRef getArgument() const override { return compileRegionsPassName; }
  StringRef getDescription() const override {
    return "Binds each region's weights, and has its codegen compile it";
  }
  void getDependentDialects(DialectRegistry &dialects) const override {
    dialects.insert<graph::GraphDialect, tir::TIRDialect>();
  }

  void runOnOperation() override {
    llvm::Expected<Targets> targets =
        getModuleTargets(getOperation(), registry);
    if (!targets) {
      emitError(UnknownLoc::get(&getContext()), toString(targets.takeError()));
      return signalPassFailure();
    }
    if (failed(RegionCompiler(getOperation(), *targets).run()))
      signalPassFailure();
  }

private:
  const TargetRegistry &registry;
};

} // namespace

std::unique_ptr<Pass> createCompileRegionsPass(const TargetRegistry &registry) {
  return std::make_unique<CompileRegions>(registry);
}

} // namespace rabbet
