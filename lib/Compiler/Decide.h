// Makes the choices that the options leave to measuring.

#ifndef RABBET_LIB_COMPILER_DECIDE_H
#define RABBET_LIB_COMPILER_DECIDE_H

#include "rabbet/Compiler/Compile.h"
#include "rabbet/Measure/Runner.h"
#include "rabbet/Pipeline/Request.h"

namespace rabbet {

/// Calibrates and measures placement, as far as `options` ask for that, and
/// saves their plans. Completes `request`, which `reconcile` has made from the
/// same options. Returns calibration's report, or nothing.
llvm::Expected<std::string> decide(const Module &module,
                                   const CompileOptions &options,
                                   measure::Runner &runner,
                                   PipelineRequest &request);

/// For callers that run no model: fails if `options` leave anything to decide.
llvm::Error checkDecided(const CompileOptions &options);

} // namespace rabbet

#endif // RABBET_LIB_COMPILER_DECIDE_H
