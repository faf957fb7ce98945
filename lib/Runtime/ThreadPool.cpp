#include "ThreadPool.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace rabbet::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// Covers the gap between two loops, or two runs, since waking a thread costs
/// tens of microseconds.
constexpr auto spinTime = std::chrono::microseconds(500);

/// A microsecond or two, between looks at the clock.
constexpr int spinsPerRound = 64;

/// From then on a spinner offers its CPU to any thread that has work.
constexpr auto yieldAfter = std::chrono::microseconds(5);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

/// How many forks lie between the first pool and this process.
unsigned countForks() {
  static std::atomic<unsigned> forks;
  [[maybe_unused]] static int registered =
      pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

} // namespace

void runSerially(const Loop &loop) {
  std::memset(loop.scratch, 0, abi::scratchHeaderBytes);
  for (int64_t task = 0; task < loop.count && !loop.stop->poll(); ++task)
    loop.task(loop.captures, task, loop.scratch);
}

template <typename Condition>
void ThreadPool::Waiter::waitUntil(const std::atomic<bool> &resting,
                                   Condition condition) {
  std::optional<Clock::time_point> start;
  for (;;) {
    for (int spin = 0; spin < spinsPerRound; ++spin) {
      if (condition())
        return;
      relax();
    }
    Clock::time_point now = Clock::now();
    if (!start)
      start = now;
    if (now - *start < spinTime && !resting.load(std::memory_order_relaxed)) {
      if (now - *start > yieldAfter)
        sched_yield();
      continue;
    }
    // Either `wake` sees this store, or the condition is seen to hold.
    asleep = 1;
    if (!condition())
      syscall(SYS_futex, &asleep, FUTEX_WAIT_PRIVATE, 1, nullptr);
    asleep = 0;
    start.reset();
  }
}

void ThreadPool::Waiter::wake() {
  if (asleep && asleep.exchange(0))
    syscall(SYS_futex, &asleep, FUTEX_WAKE_PRIVATE, 1);
}

ThreadPool::ThreadPool(int workerCount)
    : workers(workerCount), forksAtStart(countForks()) {
  // The application's signals are for its own threads; faults stay ours.
  sigset_t blocked, original;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &original);

  auto start = [](void *argument) -> void * {
    pthread_setname_np(pthread_self(), "rabbet-worker");
    auto *worker = static_cast<Worker *>(argument);
    worker->pool->serve(*worker);
    return nullptr;
  };
  for (size_t index = 1; index < workers.size(); ++index) {
    workers[index].pool = this;
    pthread_t thread;
    if (pthread_create(&thread, nullptr, start, &workers[index]) != 0)
      break;
    threads.push_back(thread);
  }
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
}

ThreadPool::~ThreadPool() {
  if (isOrphaned())
    return;
  stopping = true;
  for (Worker &worker : workers)
    worker.waiter.wake();
  for (pthread_t thread : threads)
    pthread_join(thread, nullptr);
}

bool ThreadPool::isOrphaned() const { return forksAtStart != countForks(); }

void ThreadPool::run(const Loop &loop) {
  // Spinners read this line of memory, so it is written only when it changes.
  if (resting.load(std::memory_order_relaxed))
    resting.store(false, std::memory_order_relaxed);
  current = loop;
  for (int64_t left = loop.count; left > 0; left -= UINT32_MAX) {
    firstTask = loop.count - left;
    runBatch(std::min<int64_t>(left, UINT32_MAX));
  }
}

void ThreadPool::runBatch(uint32_t count) {
  unfinished.store(count, std::memory_order_relaxed);

  uint64_t shares = std::min<uint64_t>(workers.size(), count);
  for (uint64_t index = 0; index < shares; ++index)
    workers[index].range.store(
        {static_cast<uint32_t>(count * index / shares),
         static_cast<uint32_t>(count * (index + 1) / shares)},
        std::memory_order_release);
  // One fence for all the stores lets their cache misses overlap.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (uint64_t index = 1; index < shares; ++index)
    workers[index].waiter.wake();

  work(workers[0]);
  caller.waitUntil(resting, [&] { return unfinished == 0; });
}

void ThreadPool::serve(Worker &worker) {
  for (;;) {
    worker.waiter.waitUntil(
        resting, [&] { return worker.range.load().size() > 0 || stopping; });
    if (stopping)
      return;
    work(worker);
  }
}

void ThreadPool::work(Worker &worker) {
  size_t index = &worker - workers.data();
  uint32_t taken = 0;
  char *scratch = nullptr;
  do {
    Range range = worker.range.load();
    while (range.size() > 0) {
      Range rest = {range.begin + 1, range.end};
      if (!worker.range.compare_exchange_weak(range, rest))
        continue;
      if (taken++ == 0) {
        scratch = current.scratch + index * current.scratchStride;
        std::memset(scratch, 0, abi::scratchHeaderBytes);
      }
      if (index == 0 ? current.stop->poll() : current.stop->isRaised())
        taken += worker.range.exchange({}).size();
      else
        current.task(current.captures, firstTask + range.begin, scratch);
      range = worker.range.load();
    }
    // The caller needs no task to know that the loop is still on.
  } while ((taken > 0 || index == 0) && steal(worker));

  if (taken > 0 && unfinished.fetch_sub(taken) == taken)
    caller.wake();
}

bool ThreadPool::steal(Worker &thief) {
  size_t index = &thief - workers.data();
  for (size_t distance = 1; distance < workers.size(); ++distance) {
    Worker &victim = workers[(index + distance) % workers.size()];
    Range range = victim.range.load();
    while (range.size() > 0) {
      uint32_t middle = range.begin + range.size() / 2;
      if (victim.range.compare_exchange_weak(range, {range.begin, middle})) {
        thief.range = {middle, range.end};
        return true;
      }
    }
  }
  return false;
}

} // namespace rabbet::runtime
