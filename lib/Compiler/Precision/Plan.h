// Turns the precision options into steps, and keeps calibration's choice in a
// file, whose format docs/precision.md specifies.

#ifndef RABBET_LIB_COMPILER_PRECISION_PLAN_H
#define RABBET_LIB_COMPILER_PRECISION_PLAN_H

#include "rabbet/Compiler/Compile.h"

namespace rabbet::precision {

struct Plan {
  /// What it was calibrated with.
  MixedPrecision mixed = {};
  StringList keep = {};

  std::vector<WideNode> wideNodes = {};
  double maxError = 0;
  double error = 0;
};

/// The settings of the pipeline's first run of the pass, defaults spelled out.
MixedPrecision findMixedPrecision(const Pipeline &pipeline);

/// Refuses a path that holds something other than a plan.
llvm::Error checkPlanPath(llvm::StringRef path);
llvm::Error writePlan(const Plan &plan, const std::string &path);

/// Adds the step for all targets, and tells every step what to keep wide.
llvm::Error addSteps(const CompileOptions &options, Pipeline &pipeline);

} // namespace rabbet::precision

#endif // RABBET_LIB_COMPILER_PRECISION_PLAN_H
