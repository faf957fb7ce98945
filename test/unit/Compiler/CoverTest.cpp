#include "Placement/Cover.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

using namespace rabbet::measure;

namespace {

using Choice = std::vector<size_t>;

/// Made-up timings that are known for every region, not only for short ones.
struct Machine {
  /// By layer, then by target.
  std::vector<Costs> work, entering, leaving;

  double timeRegion(size_t first, size_t last, size_t target) const {
    double time = entering[first][target] + leaving[last][target];
    for (size_t layer = first; layer <= last; ++layer)
      time += work[layer][target];
    return time;
  }

  double timeModel(const Choice &targets) const {
    double time = 0;
    for (size_t first = 0, last = 0; last < targets.size(); ++last) {
      if (last + 1 < targets.size() && targets[last + 1] == targets[last])
        continue;
      time += timeRegion(first, last, targets[last]);
      first = last + 1;
    }
    return time;
  }

  std::vector<LayerCosts> timeCandidates() const {
    std::vector<LayerCosts> layers(work.size());
    for (size_t layer = 0; layer < work.size(); ++layer) {
      for (size_t target = 0; target < work[layer].size(); ++target) {
        layers[layer].alone.push_back(timeRegion(layer, layer, target));
        if (layer > 0)
          layers[layer].withPrevious.push_back(
              timeRegion(layer - 1, layer, target));
      }
    }
    return layers;
  }

  double tryEverything(const Choice &start = {}) const {
    if (start.size() == work.size())
      return timeModel(start);
    double best = INFINITY;
    for (size_t target = 0; target < work.front().size(); ++target) {
      Choice longer = start;
      longer.push_back(target);
      best = std::min(best, tryEverything(longer));
    }
    return best;
  }
};

/// The first of two targets pays `border` on the way in and on the way out.
Choice chooseWithBorder(const std::vector<Costs> &work, double border) {
  std::vector<Costs> borders(work.size(), {border, 0});
  return findCheapestCover(Machine{work, borders, borders}.timeCandidates())
      .targets;
}

TEST(Cover, NoLayersCostNothing) {
  Cover cover = findCheapestCover({});
  EXPECT_TRUE(cover.targets.empty());
  EXPECT_EQ(cover.cost, 0);
}

TEST(Cover, AFasterLayerMustPayForItsBorders) {
  std::vector<Costs> work = {{9, 5}, {2, 5}, {9, 5}};
  EXPECT_EQ(chooseWithBorder(work, 1), (Choice{1, 0, 1}));
  EXPECT_EQ(chooseWithBorder(work, 2), (Choice{1, 1, 1}));
}

TEST(Cover, ARegionCanWinThoughEachOfItsLayersLosesAlone) {
  EXPECT_EQ(chooseWithBorder({{3, 5}, {3, 5}, {3, 5}, {9, 5}}, 2),
            (Choice{0, 0, 0, 1}));
}

TEST(Cover, ASlowerLayerStaysToKeepARegionWhole) {
  EXPECT_EQ(chooseWithBorder({{1, 9}, {6, 5}, {1, 9}}, 1), (Choice{0, 0, 0}));
}

TEST(Cover, ALayerNeverGoesWhereItCannotRun) {
  EXPECT_EQ(chooseWithBorder({{1, 9}, {INFINITY, 50}, {1, 9}}, 1),
            (Choice{0, 1, 0}));
}

TEST(Cover, MatchesBruteForce) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    size_t layers = 1 + random() % 7, targets = 1 + random() % 3;
    // Whole numbers keep the sums exact, and make ties common.
    auto makeUp = [&](unsigned limit) {
      std::vector<Costs> table(layers, Costs(targets));
      for (Costs &costs : table)
        for (double &cost : costs)
          cost = static_cast<double>(random() % limit);
      return table;
    };
    Machine machine{makeUp(20), makeUp(6), makeUp(6)};
    for (Costs &costs : machine.work)
      if (targets > 1 && random() % 4 == 0)
        costs[random() % targets] = INFINITY;

    Cover cover = findCheapestCover(machine.timeCandidates());
    ASSERT_EQ(cover.targets.size(), layers);
    EXPECT_EQ(cover.cost, machine.tryEverything()) << "trial " << trial;
    EXPECT_EQ(cover.cost, machine.timeModel(cover.targets))
        << "trial " << trial;
  }
}

} // namespace
