// Turns the options of a compile into a request for a pipeline, and refuses
// those that contradict each other or the module.

#ifndef RABBET_LIB_COMPILER_RECONCILE_H
#define RABBET_LIB_COMPILER_RECONCILE_H

#include "rabbet/Compiler/Compile.h"
#include "rabbet/Pipeline/Request.h"

namespace rabbet {

/// Settles the targets, and reads the plans that are to be replayed. What the
/// options leave to measuring stays open; see `decide`. `module` may be null.
llvm::Expected<PipelineRequest> reconcile(const Registry &registry,
                                          mlir::ModuleOp module,
                                          const CompileOptions &options,
                                          const PassContext &outer);

/// Refuses a key of the context's config that would override a flag.
llvm::Error checkConfigAgainstFlags(const Registry &registry,
                                    mlir::ModuleOp module,
                                    const PipelineRequest &request);

} // namespace rabbet

#endif // RABBET_LIB_COMPILER_RECONCILE_H
