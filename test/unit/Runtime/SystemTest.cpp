#include "System.h"

#include "Fixtures.h"

#include <sched.h>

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

} // namespace
} // namespace rabbet::runtime
