// The cheapest way to cover a chain of layers with regions.
//
// A region is a run of layers on one target. Alone, each layer pays for
// conversions at both of its borders; two neighbours in one region save those
// between them. So a region costs what its layers cost alone, less what each
// pair of neighbours saves, and 2n timings on a target price all its regions.

#ifndef RABBET_LIB_MEASURE_PLACEMENT_COVER_H
#define RABBET_LIB_MEASURE_PLACEMENT_COVER_H

#include "rabbet/Measure/Timing.h"

#include <span>

namespace rabbet::measure {

/// Each by target.
struct LayerCosts {
  Costs alone;

  /// Of the layer before and this one, as one region. The first has none.
  Costs withPrevious = {};
};

struct Cover {
  /// By layer.
  std::vector<size_t> targets;
  double cost = 0;
};

/// Exact, in time linear in the layers. Ties go to earlier targets.
Cover findCheapestCover(std::span<const LayerCosts> layers);

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_PLACEMENT_COVER_H
