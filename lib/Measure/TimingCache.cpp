#include "TimingCache.h"

#include "rabbet/Pipeline/Version.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace rabbet::measure {

TimingCache::TimingCache(StringRef conditions)
    : conditions(join_items('\n', StringRef(version), conditions)),
      disk("timings", {}) {}

std::string TimingCache::getName(StringRef key) const {
  return runtime::DiskCache::getDigest(conditions + key.str()) + ".json";
}

std::optional<Costs> TimingCache::find(StringRef key, size_t count) {
  std::string name = getName(key);
  if (known.contains(name))
    return known.at(name);
  std::optional<runtime::FileContents> file = disk.read(name);
  if (!file)
    return std::nullopt;
  std::optional<json::Value> value = expectedToOptional(
      json::parse(StringRef(file->bytes().data(), file->bytes().size())));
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
  disk.write(name, formatv("{0}\n", json::Value(json::Array(seconds))).str());
}

} // namespace rabbet::measure
