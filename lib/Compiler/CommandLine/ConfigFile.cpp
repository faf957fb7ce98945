#include "ConfigFile.h"

#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

using namespace llvm;

namespace rabbet::cli {

static std::string findConfigFile(StringRef name) {
  std::string folder =
      sys::Process::GetEnv("TVM_CONFIGS_JSON_DIR").value_or("configs");
  std::string named =
      folder + "/" + name.str() + (name.ends_with(".json") ? "" : ".json");
  bool isPath = sys::fs::exists(name) && !sys::fs::is_directory(name);
  return !isPath && sys::fs::exists(named) ? named : name.str();
}

static Error addEntries(const std::string &key, const json::Value &value,
                        std::vector<ConfigEntry> &entries) {
  if (std::optional<std::string> text = getScalarText(value)) {
    entries.push_back({key, *text});
    return Error::success();
  }
  if (value.getAsNull())
    return makeError("'" + key + "' is null; give it a value or leave it out");
  if (key == "target") {
    entries.push_back({key, formatv("{0}", value)});
    return Error::success();
  }
  if (const json::Array *array = value.getAsArray()) {
    for (const json::Value &item : *array)
      if (Error error = addEntries(key, item, entries))
        return error;
    return Error::success();
  }

  const json::Object &object = *value.getAsObject();
  for (const std::string &name : getSortedKeys(object)) {
    const json::Value &member = *object.get(name);
    std::optional<std::string> text = getScalarText(member);
    if (key == "input-shapes")
      entries.push_back({key, formatv("{0}:{1}", name, member)});
    else if (!text)
      return makeError("'" + name + "' in '" + key +
                       "' must be a string, a number or a boolean");
    else if (key != "executor" && key != "runtime")
      entries.push_back({key, name + "=" + *text});
    else
      entries.push_back({name == "kind" ? key : key + "-" + name, *text});
  }
  return Error::success();
}

/// Most flags take a list as one value, with commas. These items may hold one.
static bool isCommaList(StringRef key, const json::Value &value) {
  const json::Array *array = value.getAsArray();
  return array && !array->empty() && all_of(*array, getScalarText) &&
         key != "pass-config" && key != "load-plugin" && key != "place";
}

static Error readEntries(const json::Object &object,
                         std::vector<ConfigEntry> &entries) {
  std::map<std::string, std::string> spellings;
  for (const std::string &written : getSortedKeys(object)) {
    std::string key =
        written == "targets" ? "target" : StringRef(written).ltrim('-').str();
    llvm::replace(key, '_', '-');
    if (auto [earlier, isNew] = spellings.emplace(key, written); !isNew)
      return makeError("'" + earlier->second + "' and '" + written +
                       "' mean the same; give one");

    const json::Value &value = *object.get(written);
    if (isCommaList(key, value)) {
      auto getText = [](const json::Value &item) {
        return *getScalarText(item);
      };
      entries.push_back(
          {key, join(map_to_vector(*value.getAsArray(), getText), ",")});
    } else if (Error error = addEntries(key, value, entries)) {
      return error;
    }
  }
  return Error::success();
}

Expected<ConfigFile> readConfigFile(StringRef name) {
  ConfigFile config{findConfigFile(name), {}};
  // tvmc ships a file of that name, which says what Rabbet does anyway.
  if (config.path == "default" && !sys::fs::exists(config.path))
    return config;
  Expected<json::Value> json = readJsonFile(config.path);
  if (!json)
    return json.takeError();
  if (!json->getAsObject())
    return makeError("'" + config.path +
                     "' must hold a JSON object whose keys are flags");
  if (Error error = readEntries(*json->getAsObject(), config.entries))
    return prefixError("'" + config.path + "'", std::move(error));
  return config;
}

} // namespace rabbet::cli
