// Compares the runtime's threads with pthreadpool's, two of each, on two CPUs.

#include "rabbet/Runtime/Executor.h"

#include <pthreadpool.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <thread>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

/// A chain of dependent additions, which takes the same time on any thread.
void work(int64_t steps) {
  float sum = 0;
  for (int64_t step = 0; step < steps; ++step) {
    sum += 1;
    __asm__ volatile("" : : "g"(sum));
  }
}

template <int threads>
struct RabbetPool {
  void run(int64_t count, int64_t steps) {
    auto task = [](const void *captures, int64_t, void *) {
      work(*static_cast<const int64_t *>(captures));
    };
    executor.getHost()->parallelFor(executor.getHost(), task, &steps, count, 0);
  }

  rabbet::runtime::Executor executor{threads};
};

struct Pthreadpool {
  ~Pthreadpool() { pthreadpool_destroy(pool); }

  void run(int64_t count, int64_t steps) {
    auto task = [](void *captures, size_t) {
      work(*static_cast<int64_t *>(captures));
    };
    pthreadpool_parallelize_1d(pool, task, &steps, count, 0);
  }

  pthreadpool_t pool = pthreadpool_create(2);
};

double measureMs(int repeat, auto body) {
  auto start = std::chrono::steady_clock::now();
  for (int index = 0; index < repeat; ++index)
    body();
  std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  return elapsed.count() / repeat;
}

/// Shaped like a small network: 100 loops of 32 tasks.
void infer(auto &pool) {
  for (int loop = 0; loop < 100; ++loop)
    pool.run(32, 3000);
}

/// Over about two seconds, since some pools are very slow here.
double measureInferences(auto &pool) {
  int count = 0;
  double total = 0;
  for (; total < 2000; ++count)
    total += measureMs(1, [&] { infer(pool); });
  return total / count;
}

pid_t startChild(auto body) {
  pid_t child = fork();
  if (child < 0) {
    std::perror("fork");
    std::exit(1);
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    body();
    _exit(0);
  }
  return child;
}

template <typename Pool>
void report(const char *name) {
  Pool pool;
  infer(pool);
  double emptyUs = 1e3 * measureMs(100000, [&] { pool.run(2, 0); });
  double alone = measureInferences(pool);

  std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  double idle = 1e3 * (std::clock() - before) / CLOCKS_PER_SEC;

  pid_t hog = startChild([] { work(INT64_MAX); });
  double hogged = measureInferences(pool);
  kill(hog, SIGKILL);
  waitpid(hog, nullptr, 0);

  std::thread other([] {
    Pool own;
    measureInferences(own);
  });
  double concurrent = measureInferences(pool);
  other.join();

  int status = 0;
  waitpid(startChild([&] {
            alarm(2);
            infer(pool);
          }),
          &status, 0);
  std::printf("%-12s %9.2f %9.2f %9.2f %9.2f %9.2f  %s\n", name, emptyUs, alone,
              hogged, concurrent, idle, status == 0 ? "works" : "hangs");
}

void keepTwoCpus() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof(cpus), &cpus);
  for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > 2; --cpu)
    CPU_CLR(cpu, &cpus);
  sched_setaffinity(0, sizeof(cpus), &cpus);
}

} // namespace

int main() {
  keepTwoCpus();
  std::printf("%-12s %9s %9s %9s %9s %9s  %s\n", "", "empty us", "alone ms",
              "hogged ms", "two ms", "idle ms", "after fork");
  report<RabbetPool<1>>("one thread");
  report<RabbetPool<2>>("rabbet");
  report<Pthreadpool>("pthreadpool");
}
