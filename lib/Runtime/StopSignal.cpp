#include "rabbet/Runtime/StopSignal.h"

#include <ctime>

namespace rabbet::runtime {

/// Only as exact as the kernel's tick, but cheap enough to read for each task.
static std::chrono::nanoseconds readCoarseClock() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) +
         std::chrono::nanoseconds(now.tv_nsec);
}

void StopSignal::reset() {
  raised.store(false, std::memory_order_relaxed);
  lastCheck = readCoarseClock();
}

void StopSignal::checkIfDue() {
  if (readCoarseClock() - lastCheck < check.interval)
    return;
  if (check.shouldStop())
    raise();
  // Workers read this line of memory, so it is written as seldom as can be.
  if (check.interval.count() > 0)
    lastCheck = readCoarseClock();
}

} // namespace rabbet::runtime
