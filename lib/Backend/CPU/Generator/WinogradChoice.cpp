// Decides which convolutions use Winograd's algorithm, and with which tile.

#include "Packing.h"
#include "Winograd.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;

bool cpu::canUseWinograd(tir::ConvOp conv) {
  SmallVector<int64_t> one(2, 1);
  ArrayRef<int64_t> ones(one);
  return conv.getWindow() == ArrayRef<int64_t>{3, 3} &&
         conv.getStrides() == ones && conv.getDilations() == ones &&
         conv.getGroups() == 1 && !isDepthwise(conv) && !conv.getExact();
}

namespace {
struct Cost {
  double cycles;
  double bytes;
};
} // namespace

static Cost estimate(const WinogradCandidate &candidate, int64_t tile,
                     const Machine &target) {
  // Winograd's sums and weights are `f32`, whatever the direct ones are.
  Machine machine = tile ? target : target.forProduct(candidate.conv);
  // The measured cost of transforming one vector of channels, for each position
  // in a patch, along both dimensions together.
  constexpr double transformCycles = 4;
  tir::ConvOp conv = candidate.conv;
  auto pieces =
      static_cast<double>(getConstantIntValue(conv.getBatch()).value_or(1));
  for (Value size : conv.getOutputSizes())
    pieces *= static_cast<double>(llvm::divideCeilSigned(
        getConstantIntValue(size).value_or(machine.nominalSize),
        tile ? tile : 1));
  auto getVectors = [&](uint64_t count) {
    return static_cast<double>(llvm::divideCeil(count, machine.lanes));
  };
  auto positions = static_cast<double>(tile ? (tile + 2) * (tile + 2) : 9);
  double weights = positions *
                   static_cast<double>(conv.getChannels() * machine.lanes) *
                   getVectors(conv.getFilters());
  double bytes = weights * sizeof(float);
  double cycles =
      std::max(pieces * weights / machine.getMultiplyAddsPerCycle(),
               weights * static_cast<double>(machine.getSumBytes()) /
                   machine.memoryBytesPerCycle);
  if (tile)
    cycles = 1.1 * cycles + pieces * positions * transformCycles *
                                (getVectors(conv.getChannels()) +
                                 getVectors(conv.getFilters()));
  auto uses = static_cast<double>(candidate.uses);
  return {cycles * uses, bytes * uses};
}

/// The fastest choice among the tiles smaller than `bound`.
static int64_t findFastest(const WinogradCandidate &candidate, int64_t bound,
                           const Machine &machine) {
  int64_t best = 0;
  for (int64_t tile : winogradTiles)
    if (tile < bound && estimate(candidate, tile, machine).cycles <
                            estimate(candidate, best, machine).cycles)
      best = tile;
  return best;
}

void cpu::chooseWinogradTiles(ArrayRef<WinogradCandidate> candidates,
                              const Machine &machine, int64_t weightBytes) {
  // With code and padding, this keeps an artifact under 2.5 times the weights
  // plus a megabyte.
  double spare = 1.4 * static_cast<double>(weightBytes) + (512 << 10);
  for (const WinogradCandidate &candidate : candidates) {
    *candidate.tile = findFastest(candidate, INT64_MAX, machine);
    spare -= estimate(candidate, *candidate.tile, machine).bytes -
             estimate(candidate, 0, machine).bytes;
  }

  auto getStepDown = [&](const WinogradCandidate &candidate) {
    Cost now = estimate(candidate, *candidate.tile, machine);
    Cost then = estimate(
        candidate, findFastest(candidate, *candidate.tile, machine), machine);
    return Cost{then.cycles - now.cycles, now.bytes - then.bytes};
  };
  auto getCyclesPerByte = [&](const WinogradCandidate &candidate) {
    Cost step = getStepDown(candidate);
    return *candidate.tile ? step.cycles / step.bytes : INFINITY;
  };
  while (spare < 0) {
    const WinogradCandidate &cheapest =
        *std::ranges::min_element(candidates, {}, getCyclesPerByte);
    spare += getStepDown(cheapest).bytes;
    *cheapest.tile = findFastest(cheapest, *cheapest.tile, machine);
  }
}
