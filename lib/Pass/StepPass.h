// A step of a pipeline that runs on ops inside the module.

#ifndef RABBET_LIB_PASS_STEPPASS_H
#define RABBET_LIB_PASS_STEPPASS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "rabbet/Pass/Pipeline.h"

namespace rabbet {

/// Runs one pass on every op of its anchor, under that pass's name. Instruments
/// and the list of completed steps then see one run on the whole module, and
/// not one for each op.
class StepPass
    : public mlir::PassWrapper<StepPass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)

  StepPass(PipelineStep step, mlir::OpPassManager nested)
      : step(std::move(step)), nested(std::move(nested)) {}

  const PipelineStep &getStep() const { return step; }
  llvm::StringRef getArgument() const override { return step.pass; }
  llvm::StringRef getName() const override { return step.pass; }

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    nested.getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(runPipeline(nested, getOperation())))
      return signalPassFailure();
    // The nested run has dropped stale analyses and verified what it changed.
    markAllAnalysesPreserved();
  }

private:
  PipelineStep step;
  mlir::OpPassManager nested;
};

} // namespace rabbet

#endif // RABBET_LIB_PASS_STEPPASS_H
