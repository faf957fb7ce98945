#include "rabbet/Runtime/RandomStream.h"

#include <chrono>

#include <sys/random.h>
#include <unistd.h>

namespace rabbet::runtime {
namespace {

/// The number at `position` of the SplitMix64 sequence that begins at `start`.
uint64_t mix(uint64_t start, uint64_t position) {
  uint64_t bits = start + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

uint64_t getEntropy() {
  uint64_t bits = 0;
  if (getrandom(&bits, sizeof(bits), GRND_NONBLOCK) == sizeof(bits))
    return bits;
  // A sandbox may forbid the call, and early in boot it has nothing to give.
  return mix(std::chrono::system_clock::now().time_since_epoch().count(),
             getpid());
}

} // namespace

abi::RandomKeys RandomStream::drawKeys() {
  uint64_t run = runs++;
  uint64_t repeatable = mix(mix(seed.value_or(0), 0), run);
  // Entropy is not kept between runs, or forked processes would draw alike.
  return {.unseeded = seed ? repeatable : mix(getEntropy(), run),
          .seeded = repeatable};
}

} // namespace rabbet::runtime
