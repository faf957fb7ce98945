#include "System.h"

#include "rabbet/Runtime/Text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

namespace rabbet::runtime {
namespace {

/// Empty if the file cannot be read.
std::string readText(const std::string &path) {
  std::string text;
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return text;
  std::array<char, 4096> block;
  for (ssize_t count; (count = read(file, block.data(), block.size())) > 0;)
    text.append(block.data(), count);
  close(file);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end; (end = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(end + 1))
    parts.push_back(text.substr(0, end));
  parts.push_back(text);
  return parts;
}

bool listHas(std::string_view commaList, std::string_view item) {
  return std::ranges::count(split(commaList, ','), item) > 0;
}

/// Nothing for "max" and "-1", which is how cgroups say that there is no limit.
std::optional<uint64_t> parseNumber(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec !=
      std::errc())
    return std::nullopt;
  return value;
}

/// This process's cgroup in the version 1 hierarchy that has `controller`, or
/// for an empty one in the version 2 hierarchy.
std::optional<std::string_view> findCgroup(std::string_view memberships,
                                           std::string_view controller) {
  // Each line is ID:CONTROLLERS:PATH.
  for (std::string_view line : split(memberships, '\n')) {
    std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() >= 3 && listHas(fields[1], controller))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

/// The folders of this process's cgroups and of their ancestors, whose limits
/// apply too.
std::vector<std::string> findCgroupFolders(const std::string &root,
                                           std::string_view controller) {
  std::string memberships = readText(root + "/proc/self/cgroup");
  std::string mounts = readText(root + "/proc/self/mountinfo");
  std::vector<std::string> folders;
  // Each line is ID PARENT DEVICE SUBTREE MOUNT ... - TYPE SOURCE OPTIONS.
  for (std::string_view line : split(mounts, '\n')) {
    std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10)
      continue;
    std::string_view type = fields[fields.size() - 3];
    std::optional<std::string_view> path;
    if (type == "cgroup2")
      path = findCgroup(memberships, "");
    else if (type == "cgroup" && listHas(fields.back(), controller))
      path = findCgroup(memberships, controller);
    if (!path)
      continue;

    // A container has only its own subtree mounted.
    if (fields[3] != "/")
      path = path->starts_with(fields[3]) ? path->substr(fields[3].size()) : "";
    std::string folder = concat(root, fields[4], "/");
    folders.push_back(folder);
    for (std::string_view name : split(*path, '/'))
      if (!name.empty())
        folders.push_back(folder += concat(name, "/"));
  }
  return folders;
}

std::optional<uint64_t> readCpuQuota(const std::string &folder) {
  std::string limit = readText(folder + "cpu.max");
  if (limit.empty())
    limit = concat(readText(folder + "cpu.cfs_quota_us"), " ",
                   readText(folder + "cpu.cfs_period_us"));
  std::vector<std::string_view> fields = split(limit, ' ');
  std::optional<uint64_t> quota = parseNumber(fields.front());
  std::optional<uint64_t> period = parseNumber(fields.back());
  if (!quota || !period || *period == 0)
    return std::nullopt;
  return (*quota + *period - 1) / *period;
}

uint64_t countAffinity() {
  // One cpu_set_t holds 1,024 CPUs, and the call fails if there are more.
  std::array<cpu_set_t, 8> sets;
  if (sched_getaffinity(0, sizeof(sets), sets.data()) != 0)
    return std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
  return CPU_COUNT_S(sizeof(sets), sets.data());
}

} // namespace

int countUsableCpus(const std::string &root) {
  uint64_t cpus = countAffinity();
  for (const std::string &folder : findCgroupFolders(root, "cpu"))
    cpus = std::min(cpus, readCpuQuota(folder).value_or(cpus));
  return std::max(static_cast<int>(cpus), 1);
}

uint64_t getAvailableMemory(const std::string &root) {
  std::string info = readText(root + "/proc/meminfo");
  auto readKibibytes = [&](std::string_view key) -> std::optional<uint64_t> {
    size_t start = info.find(key);
    if (start == std::string::npos)
      return std::nullopt;
    return parseNumber(std::string_view(info).substr(start + key.size()));
  };

  uint64_t memory = INT64_MAX;
  if (std::optional<uint64_t> available = readKibibytes("MemAvailable:"))
    memory = *available * 1024;
  for (const std::string &folder : findCgroupFolders(root, "memory"))
    for (const char *file : {"memory.max", "memory.limit_in_bytes"})
      memory = std::min(memory,
                        parseNumber(readText(folder + file)).value_or(memory));
  return memory + readKibibytes("SwapFree:").value_or(0) * 1024;
}

bool fitsInMemory(uint64_t bytes) {
  // From this size on, asking costs little beside the page faults.
  constexpr uint64_t worthAsking = uint64_t{64} << 20;
  return bytes < worthAsking || bytes <= getAvailableMemory();
}

std::string describeError(int error) {
  return std::generic_category().message(error);
}

} // namespace rabbet::runtime
