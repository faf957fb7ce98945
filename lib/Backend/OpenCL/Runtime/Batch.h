// What is queued cannot be cancelled, so the host waits for the device now and
// then. A batch is the kernels between two such waits.

#ifndef RABBET_LIB_BACKEND_OPENCL_RUNTIME_BATCH_H
#define RABBET_LIB_BACKEND_OPENCL_RUNTIME_BATCH_H

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

namespace rabbet::opencl {

/// Its limit follows the time that earlier batches took, so runs that are
/// shorter than a batch soon have no wait at all.
class Batch {
public:
  explicit Batch(size_t kernels) : largest(kernels), largestBefore(kernels) {}

  /// Notes a launch, and returns whether the batch is now full.
  bool add(size_t kernel, double workItems) {
    if (launches++ == 0)
      start = Clock::now();
    largest[kernel] = std::max(largest[kernel], workItems);
    // The times of much smaller inputs say nothing about these.
    if (workItems > 2 * largestBefore[kernel] && !std::exchange(hasGrown, true))
      limit = 1;
    return launches >= limit;
  }

  /// Once the device has done all of it.
  void end() {
    if (launches == 0)
      return;
    double lengths = (Clock::now() - start) / length;
    limit = lengths < 1 ? std::max(limit, 2 * launches) : launches / lengths;
    launches = 0;
  }

  void endRun() {
    end();
    largestBefore = largest;
    std::ranges::fill(largest, 0);
    hasGrown = false;
  }

private:
  using Clock = std::chrono::steady_clock;

  /// The gap that a wait leaves in the device's work is small beside this.
  static constexpr std::chrono::duration<double> length{0.1};

  double launches = 0;
  double limit = 1;
  Clock::time_point start;

  /// The most work-items that each kernel has had in this run, and in the last.
  std::vector<double> largest, largestBefore;
  bool hasGrown = false;
};

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_RUNTIME_BATCH_H
