// `fma-peak THREADS` prints the f32 GFLOP/s that this machine reaches when it
// does nothing but multiply-adds in registers.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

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
constexpr int kTrials = 80;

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

double measure(int threadCount) {
  auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads(threadCount);
  for (std::thread &thread : threads)
    thread = std::thread(multiplyAdd);
  for (std::thread &thread : threads)
    thread.join();
  std::chrono::duration<double, std::nano> elapsed =
      std::chrono::steady_clock::now() - start;
  return 2.0 * kLanes * kSums * kSteps * threadCount / elapsed.count();
}

} // namespace

int main(int argc, char **argv) {
  int threadCount = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threadCount < 1) {
    std::fputs("usage: fma-peak THREADS\n", stderr);
    return 2;
  }
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial)
    best = std::max(best, measure(threadCount));
  std::printf("%.1f\n", best);
}
