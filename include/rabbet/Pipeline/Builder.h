// Builds a pipeline from the core's steps, the targets' hooks and the user's
// requests.

#ifndef RABBET_PIPELINE_BUILDER_H
#define RABBET_PIPELINE_BUILDER_H

#include "rabbet/Pipeline/Registry.h"
#include "rabbet/Pipeline/Request.h"

namespace rabbet {

enum class Stage {
  /// From an imported graph to kernels and a host function.
  Graph,
  /// From there to planned memory.
  TIR,
  /// From there to the LLVM dialect.
  Code,
};

/// Every step of every level, expanded, without the one that sets the targets.
llvm::Expected<Pipeline> getStandardPipeline(const Registry &registry,
                                             const Targets &targets,
                                             Stage first = Stage::Graph,
                                             Stage last = Stage::Code);

/// The steps that `module` still needs, at every level. A null module stands
/// for one that was just imported.
llvm::Expected<Pipeline> buildPipeline(const Registry &registry,
                                       mlir::ModuleOp module,
                                       const PipelineRequest &request,
                                       Stage last = Stage::Code);

/// Those of them that run in the request's context.
llvm::Expected<Pipeline> selectPipeline(const Registry &registry,
                                        mlir::ModuleOp module,
                                        const PipelineRequest &request,
                                        Stage last = Stage::Code);

/// Whether the module's ops have been grouped into kernels, or lowered further.
bool isPastFusion(mlir::ModuleOp module);

/// Gives the plan to the step that places ops. Fails if there is a plan and no
/// such step.
llvm::Error setPlacementPlan(Pipeline &pipeline,
                             const graph::PlacementPlan &plan);

/// The settings of the first step for mixed precision, with the defaults
/// spelled out. They are not enabled if there is no such step.
MixedPrecision findMixedPrecision(const Pipeline &pipeline);

} // namespace rabbet

#endif // RABBET_PIPELINE_BUILDER_H
