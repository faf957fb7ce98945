// Measured placement, and the file that keeps its choice.

#ifndef RABBET_MEASURE_PLACEMENT_H
#define RABBET_MEASURE_PLACEMENT_H

#include "rabbet/Measure/Runner.h"
#include "rabbet/Measure/Timing.h"
#include "rabbet/Pipeline/Request.h"

namespace rabbet::measure {

/// The fastest target for each layer. It is empty if there is only one target.
llvm::Expected<graph::PlacementPlan>
measurePlacement(const Module &module, const PipelineRequest &request,
                 TimingOptions options, Runner &runner);

llvm::Expected<graph::PlacementPlan> readPlacementPlan(llvm::StringRef path);

/// Refuses a path that holds something other than a plan.
llvm::Error checkPlacementPlanPath(llvm::StringRef path);
llvm::Error writePlacementPlan(const graph::PlacementPlan &plan,
                               const std::string &path);

} // namespace rabbet::measure

#endif // RABBET_MEASURE_PLACEMENT_H
