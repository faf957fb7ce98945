// Hands a plan to `graph-place`, and keeps one in a file.

#ifndef RABBET_LIB_COMPILER_PLACEMENT_PLAN_H
#define RABBET_LIB_COMPILER_PLACEMENT_PLAN_H

#include "rabbet/Compiler/PlacementOptions.h"
#include "rabbet/Dialect/Graph/Transforms/PlacementPlan.h"
#include "rabbet/Pass/Pipeline.h"

namespace rabbet::placement {

/// Refuses a path that holds something other than a plan.
llvm::Error checkPlanPath(llvm::StringRef path);
llvm::Error writePlan(const graph::PlacementPlan &plan,
                      const std::string &path);

/// Sets the option of the pipeline's `graph-place`, if there is a plan.
llvm::Error addPlan(const PlacementOptions &options, Pipeline &pipeline);

} // namespace rabbet::placement

#endif // RABBET_LIB_COMPILER_PLACEMENT_PLAN_H
