// What calibration chose, and its file, whose format docs/precision.md
// specifies.

#ifndef RABBET_MEASURE_PRECISIONPLAN_H
#define RABBET_MEASURE_PRECISIONPLAN_H

#include "rabbet/Pipeline/Request.h"

namespace rabbet::measure {

struct PrecisionPlan {
  /// What it was calibrated with.
  MixedPrecision mixed = {};
  StringList keep = {};

  std::vector<WideNode> wideNodes = {};
  double maxError = 0;
  double error = 0;
};

llvm::Expected<PrecisionPlan> readPrecisionPlan(llvm::StringRef path);

/// Refuses a path that holds something other than a plan.
llvm::Error checkPrecisionPlanPath(llvm::StringRef path);
llvm::Error writePrecisionPlan(const PrecisionPlan &plan,
                               const std::string &path);

} // namespace rabbet::measure

#endif // RABBET_MEASURE_PRECISIONPLAN_H
