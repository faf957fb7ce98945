#include "Outline.h"

#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::opencl;

static void eraseDeadOps(Region &region) {
  // A region's own `walk` goes forwards through its blocks, whatever it is
  // asked.
  for (Block &block : region)
    for (Operation &top : llvm::make_early_inc_range(llvm::reverse(block)))
      top.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
}

static Value recompute(OpBuilder &builder, Value value, IRMapping &copies) {
  Operation *op = value.getDefiningOp();
  if (op && !copies.contains(value)) {
    for (Value operand : op->getOperands())
      recompute(builder, operand, copies);
    builder.clone(*op, copies);
  }
  return copies.lookupOrDefault(value);
}

/// Recomputes inside `launch` the sizes that it uses from outside, so that the
/// driver's compiler sees the constants, and each size's known factors.
static void sinkArithmetic(gpu::LaunchOp launch) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getBody(), captured);
  auto builder = OpBuilder::atBlockBegin(&launch.getBody().front());
  IRMapping copies;
  for (Value value : captured)
    replaceAllUsesInRegionWith(value, recompute(builder, value, copies),
                               launch.getBody());
}

static void outline(gpu::LaunchOp launch, tir::KernelOp kernel,
                    const Device &device, SymbolTable &functions) {
  eraseDeadOps(launch.getBody());
  sinkArithmetic(launch);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getBody(), captured);
  SmallVector<Value> operands;
  for (Value argument : kernel.getArguments())
    if (captured.contains(argument))
      operands.push_back(argument);

  gpu::GPUFuncOp function =
      outlineKernelFunc(launch, kernel.getSymName(), operands);
  for (auto [name, holds] :
       {std::pair(texturesAttrName, launch->hasAttr(texturesAttrName)),
        std::pair(wideIndicesAttrName, device.prefersWideIndices),
        std::pair(hasFmaAttrName, device.hasFma)})
    if (holds)
      function->setAttr(name, UnitAttr::get(function.getContext()));
  functions.insert(function);
  IRRewriter rewriter(launch);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  eraseDeadOps(function.getBody());

  rewriter.setInsertionPoint(launch);
  rewriter.replaceOpWithNewOp<gpu::LaunchFuncOp>(
      launch, function, launch.getGridSizeOperandValues(),
      launch.getBlockSizeOperandValues(), Value(), operands);
}

void opencl::outlineLaunches(tir::KernelOp kernel, const Device &device,
                             SymbolTable &functions) {
  kernel.walk([&](gpu::LaunchOp launch) {
    outline(launch, kernel, device, functions);
  });
  eraseDeadOps(kernel.getRegion());
}
