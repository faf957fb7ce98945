#ifndef RABBET_LIB_MEASURE_STOPWATCH_H
#define RABBET_LIB_MEASURE_STOPWATCH_H

#include "rabbet/Measure/Runner.h"
#include "rabbet/Measure/Timing.h"

namespace rabbet::measure {

/// Models take turns, so that a slow spell of the machine falls on all.
struct Turns {
  int count;
  /// The least length of a turn.
  std::chrono::milliseconds length;
};

/// The best time of each model, in seconds, on the same made-up inputs.
llvm::Expected<Costs>
timeModels(llvm::ArrayRef<std::unique_ptr<LoadedModel>> models,
           const SymbolValues &sizes, Turns turns);

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_STOPWATCH_H
