// Pipelines that users ask for by text or by name.

#ifndef RABBET_PIPELINE_PIPELINES_H
#define RABBET_PIPELINE_PIPELINES_H

#include "rabbet/Pass/PassContext.h"
#include "rabbet/Pipeline/Registry.h"

namespace rabbet {

/// Parses and expands a user's pipeline. A pass that is essential in the
/// standard pipeline is so here too.
llvm::Expected<Pipeline> parseUserPipeline(const Registry &registry,
                                           llvm::StringRef text);

/// The steps of a user's pipeline that run in `context`, which is verified too.
llvm::Expected<Pipeline> selectUserPipeline(const Registry &registry,
                                            llvm::StringRef text,
                                            const PassContext &context);

/// Adds `rabbet-compile` and its parts.
void addNamedPipelines(Registry &registry);

} // namespace rabbet

#endif // RABBET_PIPELINE_PIPELINES_H
