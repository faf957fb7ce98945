// A module lists the steps that it has been through, so that a pipeline can be
// cut after any of them and go on in another process.

#ifndef RABBET_PASS_COMPLETEDSTEPS_H
#define RABBET_PASS_COMPLETEDSTEPS_H

#include "mlir/IR/BuiltinOps.h"
#include "rabbet/Pass/Pipeline.h"

namespace rabbet {

/// An array of step ids, in the order in which the steps ran. A module that
/// lacks it, such as one written by hand, records nothing.
inline constexpr llvm::StringLiteral completedStepsAttrName =
    "rabbet.completed_steps";

/// The name of the step's pass. Layouts and precision are chosen for each
/// target in turn, so their ids also say for whom: "@opencl" follows for a
/// target that is not the host, and "@user" for layouts that the user pinned.
///
/// A step has the same id after it was printed and parsed, and whatever its
/// other options are. Ids are stored: changing one takes a migration.
std::string getStepId(const PipelineStep &step);

/// Gives a new module its empty list.
void startRecordingSteps(mlir::ModuleOp module);
void recordCompletedStep(mlir::ModuleOp module, const PipelineStep &step);

llvm::SmallVector<llvm::StringRef> getCompletedSteps(mlir::ModuleOp module);

} // namespace rabbet

#endif // RABBET_PASS_COMPLETEDSTEPS_H
