#include "rabbet/Base/System.h"

#include "Fixtures.h"

#include <sched.h>
#include <sys/mman.h>

namespace rabbet::runtime {
namespace {

/// The CPUs of a machine without cgroups.
int countWithoutQuota() { return countUsableCpus(Folder().getPath()); }

void mountVersion2(const Folder &root) {
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("proc/self/mountinfo",
             "30 1 8:1 / / rw - ext4 /dev/sda rw\n"
             "31 30 0:2 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n");
}

TEST(System, CpuCountObeysAffinity) {
  cpu_set_t original, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof(original), &original), 0);
  EXPECT_EQ(countWithoutQuota(), CPU_COUNT(&original));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  EXPECT_EQ(Executor().getThreads(), 1);
  ASSERT_EQ(sched_setaffinity(0, sizeof(original), &original), 0);
}

TEST(System, CpuCountObeysTheQuotasOfAllAncestors) {
  Folder root;
  mountVersion2(root);
  root.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(countUsableCpus(root.getPath()), countWithoutQuota());
  root.write("sys/fs/cgroup/a/b/cpu.max", "150000 100000\n");
  EXPECT_EQ(countUsableCpus(root.getPath()), std::min(2, countWithoutQuota()));
  root.write("sys/fs/cgroup/a/cpu.max", "20000 100000\n");
  EXPECT_EQ(countUsableCpus(root.getPath()), 1);
}

TEST(System, CpuCountObeysAVersion1QuotaInAContainer) {
  Folder root;
  root.write("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1f/job\n");
  root.write("proc/self/mountinfo", "31 30 0:2 /docker/1f /sys/fs/cgroup/cpu "
                                    "ro - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(countUsableCpus(root.getPath()), countWithoutQuota());
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(countUsableCpus(root.getPath()), 1);
}

TEST(System, AvailableMemoryObeysTheCgroup) {
  Folder root;
  mountVersion2(root);
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   800 kB\n"
                             "SwapFree:  0 kB\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 800U * 1024);
  root.write("sys/fs/cgroup/a/memory.max", "4096\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 4096U);
}

TEST(System, AvailableMemoryLeavesOutWhatTheCgroupUses) {
  Folder root;
  mountVersion2(root);
  root.write("proc/meminfo", "MemAvailable: 800 kB\nSwapFree: 0 kB\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "9000\n");
  root.write("sys/fs/cgroup/a/b/memory.current", "7000\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 2000U);
  // Shared memory counts as a file, but cannot be dropped.
  root.write("sys/fs/cgroup/a/b/memory.stat",
             "anon 1000\nfile 5900\nshmem 2400\ninactive_file 3000\n"
             "active_file 500\nslab_reclaimable 100\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 5600U);
  // A sibling fills the parent.
  root.write("sys/fs/cgroup/a/memory.max", "20000\n");
  root.write("sys/fs/cgroup/a/memory.current", "19000\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 1000U);
  root.write("sys/fs/cgroup/a/memory.current", "21000\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 0U);
}

TEST(System, AvailableMemoryHasOnlyTheSwapThatTheCgroupMayUse) {
  Folder root;
  mountVersion2(root);
  root.write("proc/meminfo", "MemAvailable: 800 kB\nSwapFree: 10 kB\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "4000\n");
  root.write("sys/fs/cgroup/a/b/memory.swap.max", "max\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 14240U);
  root.write("sys/fs/cgroup/a/memory.swap.max", "700\n");
  root.write("sys/fs/cgroup/a/memory.swap.current", "200\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 4500U);
  root.write("proc/sys/vm/swappiness", "0\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 4000U);
  root.write("proc/sys/vm/swappiness", "60\n");
  root.write("sys/fs/cgroup/a/b/memory.swap.max", "0\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 4000U);
}

TEST(System, AvailableMemoryObeysAVersion1Cgroup) {
  Folder root;
  root.write("proc/self/cgroup", "4:memory:/job\n");
  root.write(
      "proc/self/mountinfo",
      "31 30 0:2 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  root.write("proc/meminfo", "MemAvailable: 800 kB\nSwapFree: 10 kB\n");
  auto write = [&](const std::string &name, const char *text) {
    root.write("sys/fs/cgroup/memory/job/memory." + name, text);
  };
  write("limit_in_bytes", "9000\n");
  write("usage_in_bytes", "7000\n");
  write("stat", "inactive_file 1\nactive_file 1\n"
                "total_inactive_file 3000\ntotal_active_file 500\n");
  write("memsw.limit_in_bytes", "9223372036854771712\n");
  write("memsw.usage_in_bytes", "7300\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 5500U + 10240);
  write("memsw.limit_in_bytes", "10000\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 6200U);
  write("swappiness", "0\n");
  EXPECT_EQ(getAvailableMemory(root.getPath()), 5500U);
}

TEST(System, MemoryIsUnbackedUntilItIsWritten) {
  constexpr size_t half = 4 * hugePageBytes;
  void *memory = mmap(nullptr, 2 * half, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  madvise(memory, 2 * half, MADV_NOHUGEPAGE);
  std::span bytes(static_cast<char *>(memory), 2 * half);
  EXPECT_EQ(countUnbackedBytes(bytes), 2 * half);
  std::ranges::fill(bytes.first(half), 1);
  EXPECT_EQ(countUnbackedBytes(bytes.subspan(64)), half);
  munmap(memory, 2 * half);
}

} // namespace
} // namespace rabbet::runtime
