// The threads behind `parallelFor`. docs/running.md says why they are our own.

#ifndef RABBET_LIB_RUNTIME_THREADPOOL_H
#define RABBET_LIB_RUNTIME_THREADPOOL_H

#include "rabbet/Base/Abi.h"
#include "rabbet/Runtime/StopSignal.h"

#include <atomic>
#include <memory>
#include <vector>

#include <pthread.h>

namespace rabbet::runtime {

struct Loop {
  abi::Task task = nullptr;
  const void *captures = nullptr;
  int64_t count = 0;

  /// Worker `i` uses `scratch + i * scratchStride`.
  char *scratch = nullptr;
  size_t scratchStride = 0;

  /// Once it is raised, the tasks that have not begun are dropped.
  StopSignal *stop = nullptr;
};

/// Runs `loop` on the calling thread alone.
void runSerially(const Loop &loop);

/// Runs one loop at a time, on the caller, which is worker 0, and its threads.
///
/// Each worker has a range of tasks. It takes them from the front, and when
/// they are gone moves the back half of another's range to its own. A loop ends
/// when its tasks are done, not when its workers are, so a worker that is
/// asleep or has lost its CPU delays nobody unless it is in the middle of a
/// task.
///
/// That is safe because a worker reads the loop, and steals, only while it has
/// taken a task that it has not counted as done: until then the loop cannot
/// end.
class ThreadPool {
public:
  /// If a thread cannot be started, the others take over its share.
  explicit ThreadPool(int workerCount);
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  void run(const Loop &loop);

  /// Until the next loop, the threads sleep without spinning first.
  void rest() { resting.store(true, std::memory_order_relaxed); }

  /// Whether the threads were left behind by a fork. Such a pool can only be
  /// destroyed.
  bool isOrphaned() const;

private:
  /// Neighbouring cache lines are fetched in pairs.
  static constexpr size_t apart = 128;

  /// Lets one thread wait for a condition: spinning at first, unless `resting`,
  /// then asleep.
  class Waiter {
  public:
    template <typename Condition>
    void waitUntil(const std::atomic<bool> &resting, Condition condition);

    /// To be called after making the condition true.
    void wake();

  private:
    std::atomic<uint32_t> asleep = 0;
  };

  /// Small enough for one atomic, so that it needs no lock.
  struct alignas(8) Range {
    uint32_t begin = 0;
    uint32_t end = 0;

    uint32_t size() const { return end - begin; }
  };

  struct alignas(apart) Worker {
    std::atomic<Range> range;
    Waiter waiter;
    ThreadPool *pool = nullptr;
  };

  void runBatch(uint32_t count);
  void serve(Worker &worker);
  void work(Worker &worker);
  bool steal(Worker &thief);

  std::vector<Worker> workers;
  std::vector<pthread_t> threads;
  unsigned forksAtStart;
  std::atomic<bool> stopping = false;
  std::atomic<bool> resting = false;

  alignas(apart) Loop current;
  int64_t firstTask = 0;

  alignas(apart) std::atomic<uint32_t> unfinished = 0;
  Waiter caller;
};

} // namespace rabbet::runtime

#endif // RABBET_LIB_RUNTIME_THREADPOOL_H
