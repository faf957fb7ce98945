// Targets as IR: the module's `tir.targets`, and the pass that sets it.

#ifndef RABBET_TARGET_MODULETARGETS_H
#define RABBET_TARGET_MODULETARGETS_H

#include "rabbet/Target/Target.h"
#include "rabbet/Target/TargetRegistry.h"

namespace mlir {
class Pass;
} // namespace mlir

namespace rabbet {

inline constexpr llvm::StringRef setTargetsPassName = "tir-set-targets";

/// An array of `#tir.target`. A list option becomes a string with commas.
mlir::ArrayAttr getTargetsAttr(const Targets &targets,
                               mlir::MLIRContext *context);

/// Empty if the module has none yet.
llvm::Expected<Targets> getModuleTargets(mlir::ModuleOp module,
                                         const TargetRegistry &registry);

/// Its option `targets` takes what `--target` does. The registry must outlive
/// it.
std::unique_ptr<mlir::Pass>
createSetTargetsPass(const TargetRegistry &registry);

PipelineStep getSetTargetsStep(const Targets &targets);

} // namespace rabbet

#endif // RABBET_TARGET_MODULETARGETS_H
