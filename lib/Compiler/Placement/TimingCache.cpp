#include "TimingCache.h"

#include "../CacheFolder.h"
#include "rabbet/Base/Files.h"
#include "rabbet/Compiler/Version.h"
#include "rabbet/Support/Json.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace rabbet::placement {

/// LLVM's name covers a whole family, whose clocks and caches differ.
static std::string describeCpu() {
  std::string name = sys::getHostCPUName().str();
  if (auto info = MemoryBuffer::getFileAsStream("/proc/cpuinfo"))
    name += (*info)->getBuffer().split("model name").second.split('\n').first;
  return name;
}

TimingCache::TimingCache(StringRef conditions)
    : conditions(
          join_items('\n', StringRef(version), describeCpu(), conditions)),
      folder(getCacheFolder("timings")) {}

std::string TimingCache::getName(StringRef key) const {
  BLAKE3 hash;
  hash.update(conditions);
  hash.update(key);
  return toHex(hash.final<16>(), /*LowerCase=*/true) + ".json";
}

std::optional<Costs> TimingCache::find(StringRef key, size_t count) {
  std::string name = getName(key);
  if (known.contains(name))
    return known.at(name);
  if (folder.empty())
    return std::nullopt;
  std::optional<json::Value> value =
      expectedToOptional(readJsonFile(folder + "/" + name));
  Costs seconds;
  json::Path::Root root;
  if (!value || !fromJSON(*value, seconds, root) || seconds.size() != count ||
      !all_of(seconds,
              [](double time) { return std::isnormal(time) && time > 0; }))
    return std::nullopt;
  return known[name] = seconds;
}

void TimingCache::add(StringRef key, const Costs &seconds) {
  std::string name = getName(key);
  known[name] = seconds;
  if (folder.empty() || sys::fs::create_directories(folder))
    return;
  std::string text = formatv("{0}\n", json::Value(json::Array(seconds)));
  (void)runtime::writeFile(folder + "/" + name, text);
}

} // namespace rabbet::placement
