#include "Cover.h"

#include <algorithm>
#include <cmath>

namespace rabbet::measure {

/// What `layer` adds to a region that ends with `previous`.
static double getExtensionCost(const LayerCosts &previous,
                               const LayerCosts &layer, size_t target) {
  if (std::isinf(previous.alone[target]) || std::isinf(layer.alone[target]))
    return INFINITY;
  return layer.withPrevious[target] - previous.alone[target];
}

static size_t findCheapest(const Costs &costs) {
  return std::ranges::min_element(costs) - costs.begin();
}

Cover findCheapestCover(std::span<const LayerCosts> layers) {
  if (layers.empty())
    return {};
  // Of the cheapest cover so far that ends on each target.
  Costs totals = layers.front().alone;
  std::vector<std::vector<size_t>> targetBefore(layers.size());
  for (size_t index = 1; index < layers.size(); ++index) {
    const LayerCosts &layer = layers[index];
    Costs next;
    for (size_t target = 0; target < totals.size(); ++target) {
      Costs ways = totals;
      for (size_t before = 0; before < ways.size(); ++before)
        ways[before] += before == target
                            ? getExtensionCost(layers[index - 1], layer, target)
                            : layer.alone[target];
      targetBefore[index].push_back(findCheapest(ways));
      next.push_back(std::ranges::min(ways));
    }
    totals = std::move(next);
  }

  Cover cover{std::vector<size_t>(layers.size()), std::ranges::min(totals)};
  cover.targets.back() = findCheapest(totals);
  for (size_t index = layers.size() - 1; index > 0; --index)
    cover.targets[index - 1] = targetBefore[index][cover.targets[index]];
  return cover;
}

} // namespace rabbet::measure
