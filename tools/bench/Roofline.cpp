// `roofline THREADS` prints this machine's two limits: the f32 GFLOP/s of
// nothing but multiply-adds in registers, and the GB/s of nothing but reads.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include <sys/mman.h>

namespace {

// Enough independent sums to fill every FMA pipeline, and few enough to stay in
// registers.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kSums = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8, kSums = 12;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kSums = 24;
#else
constexpr int kLanes = 4, kSums = 12;
#endif
constexpr int kSteps = 3'000'000;
/// For each thread, and far beyond any cache.
constexpr size_t kBytes = size_t{384} << 20;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

void multiplyAdd() {
  // The compiler can neither foresee nor drop what goes through `opaque`.
  volatile Vector opaque = Vector{} + 0.5f;
  Vector sums[kSums];
  for (Vector &sum : sums)
    sum = opaque;
  Vector scale = opaque, offset = opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (Vector &sum : sums)
      sum = sum * scale + offset;
  }
  for (Vector sum : sums)
    opaque = sum;
}

/// Several streams at once keep more reads in flight than one does.
void read(const Vector *memory) {
  constexpr size_t streams = 4;
  constexpr size_t length = kBytes / sizeof(Vector) / streams;
  Vector sums[streams] = {};
  for (size_t step = 0; step < length; ++step)
    for (size_t stream = 0; stream < streams; ++stream)
      sums[stream] += memory[stream * length + step];
  [[maybe_unused]] volatile Vector opaque;
  for (Vector sum : sums)
    opaque = sum;
}

/// The best rate of `trials`, in units a nanosecond, with each thread doing
/// `units` of work.
double measure(int threadCount, int trials, double units, auto work) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads(threadCount);
    for (int number = 0; number < threadCount; ++number)
      threads[number] = std::thread(work, number);
    for (std::thread &thread : threads)
      thread.join();
    std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - start;
    best = std::max(best, units * threadCount / elapsed.count());
  }
  return best;
}

} // namespace

int main(int argc, char **argv) {
  int threadCount = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threadCount < 1) {
    std::fputs("usage: roofline THREADS\n", stderr);
    return 2;
  }
  size_t bytes = kBytes * threadCount;
  void *memory = std::aligned_alloc(size_t{2} << 20, bytes);
  if (!memory) {
    std::fputs("error: too little memory for so many threads\n", stderr);
    return 1;
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  std::memset(memory, 0x3c, bytes);

  double flops = measure(threadCount, 80, 2.0 * kLanes * kSums * kSteps,
                         [](int) { multiplyAdd(); });
  double bandwidth = measure(threadCount, 20, kBytes, [&](int number) {
    read(static_cast<Vector *>(memory) + number * kBytes / sizeof(Vector));
  });
  std::printf("%.1f %.1f\n", flops, bandwidth);
  std::free(memory);
}
