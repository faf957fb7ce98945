// The order of the core's passes and the targets' hooks.

#ifndef RABBET_COMPILER_PIPELINES_H
#define RABBET_COMPILER_PIPELINES_H

#include "rabbet/Compiler/Registry.h"
#include "rabbet/Pass/PassContext.h"
#include "rabbet/Target/Target.h"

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

/// Parses and expands a user's pipeline. A pass that is essential in the
/// standard pipeline is so here too.
llvm::Expected<Pipeline> parseUserPipeline(const Registry &registry,
                                           llvm::StringRef text);

/// The steps of a user's pipeline that run in `context`, which is verified too.
llvm::Expected<Pipeline> selectUserPipeline(const Registry &registry,
                                            llvm::StringRef text,
                                            const PassContext &context);

/// The steps of the standard pipeline that `module` has not been through.
llvm::Expected<Pipeline> getRemainingSteps(const Pipeline &standard,
                                           mlir::ModuleOp module);

void addNamedPipelines(Registry &registry);

} // namespace rabbet

#endif // RABBET_COMPILER_PIPELINES_H
