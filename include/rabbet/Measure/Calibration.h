#ifndef RABBET_MEASURE_CALIBRATION_H
#define RABBET_MEASURE_CALIBRATION_H

#include "rabbet/Measure/PrecisionPlan.h"
#include "rabbet/Measure/Runner.h"

namespace rabbet::measure {

struct Calibration {
  PrecisionPlan plan;
  /// For people, in whole lines.
  std::string report;
};

/// Finds the nodes that must stay wide for the request's mixed precision to err
/// by at most `maxError` on the files in `samples`.
llvm::Expected<Calibration> calibrate(const Module &module,
                                      const PipelineRequest &request,
                                      const StringList &samples,
                                      double maxError, Runner &runner);

} // namespace rabbet::measure

#endif // RABBET_MEASURE_CALIBRATION_H
