#include "Fixtures.h"

#include <random>
#include <thread>

namespace rabbet::runtime {
namespace {

template <typename Body>
int32_t parallelFor(Executor &executor, int64_t count, int64_t scratchBytes,
                    const Body &body) {
  auto task = [](const void *captures, int64_t index, void *scratch) {
    (*static_cast<const Body *>(captures))(index, static_cast<char *>(scratch));
  };
  abi::Host *host = executor.getHost();
  return host->parallelFor(host, task, &body, count, scratchBytes);
}

/// Only finishes if two threads take part.
void runTwoTasksAtOnce(Executor &executor) {
  std::atomic<int> arrived = 0;
  parallelFor(executor, 2, 0, [&](int64_t, char *) {
    for (++arrived; arrived < 2;)
      std::this_thread::yield();
  });
}

TEST(Executor, RunsEachTaskOnce) {
  std::mt19937 generator(1);
  for (int threads : {1, 2, 3, 8}) {
    Executor executor(threads);
    for (int loop = 0; loop < 3000; ++loop) {
      std::vector<int> runs(generator() % (loop % 2 ? 10 : 300));
      parallelFor(executor, runs.size(), 0, [&](int64_t index, char *) {
        ++runs[index];
        // Lets the other workers in, however few CPUs there are.
        if ((index + loop) % 997 == 0)
          std::this_thread::yield();
      });
      ASSERT_EQ(runs, std::vector(runs.size(), 1));
    }
  }
}

TEST(Executor, DropsTheRemainingTasksWhenInterrupted) {
  constexpr int64_t endless = int64_t{1} << 36;
  for (int threads : {1, 2, 8}) {
    Executor executor(threads);
    std::atomic<int64_t> done = 0;
    executor.setInterruptCheck({[&, caller = std::this_thread::get_id()] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      return done >= 1000;
    }});
    EXPECT_NE(
        parallelFor(executor, endless, 0, [&](int64_t, char *) { ++done; }), 0);
    EXPECT_GE(done, 1000);
    EXPECT_TRUE(
        failsWith(executor.finish(1), ErrorCode::Cancelled, "cancelled"));
  }
}

TEST(Executor, RefusesSlotsWhenInterrupted) {
  Executor executor(1);
  abi::Host *host = executor.getHost();
  EXPECT_NE(host->reserveSlot(host, 0, 0, 4), nullptr);
  executor.setInterruptCheck({[] { return true; }});
  EXPECT_EQ(host->reserveSlot(host, 0, 0, 4), nullptr);
  EXPECT_TRUE(failsWith(executor.finish(1), ErrorCode::Cancelled, "cancelled"));
}

TEST(Executor, GivesEachWorkerItsOwnScratchWithAClearHeader) {
  struct Header {
    int loop;
    std::thread::id owner;
  };
  Executor executor(4);
  std::atomic<int> faults = 0;
  for (int loop = 1; loop <= 200; ++loop) {
    int64_t bytes = abi::scratchHeaderBytes + loop % 7 * 3000;
    parallelFor(executor, 16, bytes, [&](int64_t index, char *scratch) {
      faults += reinterpret_cast<uintptr_t>(scratch) % abi::alignment != 0;
      auto *header = reinterpret_cast<Header *>(scratch);
      if (header->loop == 0)
        *header = {loop, std::this_thread::get_id()};
      std::fill(scratch + abi::scratchHeaderBytes, scratch + bytes, -1);
      if (index == 0 && loop % 10 == 0)
        std::this_thread::yield();
      faults +=
          header->loop != loop || header->owner != std::this_thread::get_id();
    });
  }
  EXPECT_EQ(faults, 0);
}

TEST(Executor, TakesOverTheTasksOfAWorkerThatIsHeldUp) {
  Executor executor(2);
  std::atomic<int> done = 0;
  parallelFor(executor, 100, 0, [&](int64_t index, char *) {
    while (index == 0 && done < 99)
      std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, 100);
}

TEST(Executor, WakesWorkersThatHaveGoneToSleep) {
  Executor executor(2);
  for (int round = 0; round < 5; ++round) {
    runTwoTasksAtOnce(executor);
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  EXPECT_TRUE(succeeds(executor.finish(0)));
}

TEST(Executor, HasThreadsAgainAfterAFork) {
  auto executor = std::make_unique<Executor>(2);
  auto unused = std::make_unique<Executor>(2);
  runTwoTasksAtOnce(*executor);
  runTwoTasksAtOnce(*unused);
  auto child = [&] {
    runTwoTasksAtOnce(*executor);
    executor.reset();
    unused.reset();
    _exit(7);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(7), "");
  runTwoTasksAtOnce(*executor);
}

TEST(Executor, KeepsTheFirstFailureAndSkipsLaterLoops) {
  Executor executor(2);
  abi::Host *host = executor.getHost();
  int64_t values[] = {-3, 7};
  EXPECT_NE(parallelFor(executor, 50, 0,
                        [&](int64_t, char *) {
                          host->fail(host, "{} is not in [0, {})", values);
                        }),
            0);
  host->fail(host, "second", nullptr);
  EXPECT_NE(parallelFor(executor, 1, 0, [](int64_t, char *) { FAIL(); }), 0);
  EXPECT_EQ(executor.finish(1).message, "-3 is not in [0, 7)");
  EXPECT_TRUE(succeeds(executor.finish(0)));
  EXPECT_TRUE(failsWith(executor.finish(3), ErrorCode::RunFailed, "status 3"));
}

TEST(Executor, ArenaFollowsTheLargestSize) {
  Executor executor(1);
  abi::Host *host = executor.getHost();
  EXPECT_NE(host->reserveArena(host, 0), nullptr);
  void *large = host->reserveArena(host, 5 << 20);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(large) % abi::alignment, 0U);
  EXPECT_EQ(host->reserveArena(host, 100), large);
  EXPECT_EQ(host->reserveArena(host, 5 << 20), large);
}

TEST(Executor, RefusesTooMuchMemoryAndGoesOn) {
  Executor executor(2);
  abi::Host *host = executor.getHost();
  for (int64_t bytes :
       {int64_t{1} << 46, INT64_MAX - 1, INT64_MAX, INT64_MIN}) {
    EXPECT_EQ(host->reserveArena(host, bytes), nullptr);
    EXPECT_TRUE(failsWith(executor.finish(1), ErrorCode::OutOfMemory,
                          "working memory"));
    EXPECT_NE(parallelFor(executor, 2, bytes, [](int64_t, char *) { FAIL(); }),
              0);
    EXPECT_TRUE(
        failsWith(executor.finish(1), ErrorCode::OutOfMemory, "scratch"));

    EXPECT_NE(host->reserveArena(host, 1000), nullptr);
    runTwoTasksAtOnce(executor);
    EXPECT_TRUE(succeeds(executor.finish(0)));
  }
}

} // namespace
} // namespace rabbet::runtime
