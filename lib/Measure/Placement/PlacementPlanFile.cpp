#include "rabbet/Base/Files.h"
#include "rabbet/Dialect/Graph/Transforms/Selector.h"
#include "rabbet/Measure/Placement.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Json.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace rabbet::graph {

static bool fromJSON(const json::Value &value, LayerChoice &choice,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  if (!object || !object.map("node", choice.node) ||
      !object.map("target", choice.target) ||
      !object.mapOptional("reason", choice.reason))
    return false;
  choice.node = unescapeListItem(choice.node);
  return true;
}

} // namespace rabbet::graph

namespace rabbet::measure {

static constexpr int64_t planVersion = 1;

Error writePlacementPlan(const graph::PlacementPlan &plan,
                         const std::string &path) {
  std::string text;
  raw_string_ostream os(text);
  json::OStream out(os, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("version", planVersion);
    out.attributeArray("layers", [&] {
      for (const graph::LayerChoice &choice : plan)
        out.object([&] {
          // ONNX's names are bytes, which JSON cannot always hold.
          out.attribute("node", graph::escapeListItem(choice.node));
          out.attribute("target", choice.target);
          out.attribute("reason", json::fixUTF8(choice.reason));
        });
    });
  });
  text += '\n';
  runtime::Status status = runtime::writeFile(path, text);
  return status.ok() ? Error::success() : makeError(status.message);
}

Expected<graph::PlacementPlan> readPlacementPlan(StringRef path) {
  if (!sys::fs::exists(path))
    return makeError("there is no placement plan '" + path +
                     "'; add --placement measured to make it");
  Expected<json::Value> value = readJsonFile(path);
  if (!value)
    return value.takeError();
  json::Path::Root root("plan");
  json::ObjectMapper object(*value, root);
  int64_t version = 0;
  graph::PlacementPlan plan;
  if (!object || !object.map("version", version) || !object.map("layers", plan))
    return prefixError("'" + path + "' is not a placement plan",
                       root.getError());
  if (version != planVersion)
    return makeError("the placement plan '" + path + "' has version " +
                     Twine(version) + ", but this Rabbet reads version " +
                     Twine(planVersion) + "; measure again");
  return plan;
}

Error checkPlacementPlanPath(StringRef path) {
  uint64_t size = 0;
  if (!sys::fs::is_regular_file(path) || sys::fs::file_size(path, size) ||
      size == 0)
    return Error::success();
  std::optional<json::Value> value = expectedToOptional(readJsonFile(path));
  if (value && value->getAsObject() && value->getAsObject()->get("layers"))
    return Error::success();
  return makeError("--placement-plan would overwrite '" + path +
                   "', which is not a placement plan; give another name");
}

} // namespace rabbet::measure
