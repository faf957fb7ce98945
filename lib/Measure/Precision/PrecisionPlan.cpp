#include "rabbet/Measure/PrecisionPlan.h"

#include "rabbet/Base/Files.h"
#include "rabbet/Dialect/Graph/Transforms/Selector.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace rabbet {
static bool fromJSON(const json::Value &value, WideNode &node,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  std::string escaped;
  if (!object || !object.map("name", escaped) ||
      !object.map("cause", node.cause) ||
      !object.mapOptional("reason", node.reason))
    return false;
  node.name = graph::unescapeListItem(escaped);
  if (node.cause == "range" || node.cause == "error")
    return true;
  path.field("cause").report("expected range or error");
  return false;
}
} // namespace rabbet

namespace rabbet::measure {

static constexpr int64_t planVersion = 1;

Error checkPrecisionPlanPath(StringRef path) {
  if (!sys::fs::is_regular_file(path))
    return Error::success();
  auto file = MemoryBuffer::getFile(path);
  if (file && (*file)->getBuffer().trim().empty())
    return Error::success();
  std::optional<json::Value> value = expectedToStdOptional(readJsonFile(path));
  // A plan of any version may be replaced.
  const json::Object *object = value ? value->getAsObject() : nullptr;
  if (object && object->get("version") && object->get("wide_nodes"))
    return Error::success();
  return makeError("'" + path +
                   "' is not a precision plan, and calibration would overwrite "
                   "it; give --precision-plan another file");
}

/// ONNX's names are bytes, which JSON cannot always hold.
static std::string toText(StringRef name) {
  return json::isUTF8(name) && !name.contains('%')
             ? name.str()
             : graph::escapeListItem(name);
}

Error writePrecisionPlan(const PrecisionPlan &plan, const std::string &path) {
  std::string text;
  raw_string_ostream os(text);
  json::OStream out(os, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("version", planVersion);
    out.attribute("calculation_type", plan.mixed.calculationType);
    out.attribute("acc_type", plan.mixed.accumulationType);
    out.attribute("ops", json::Array(plan.mixed.ops));
    out.attribute("keep_precision",
                  json::Array(map_to_vector(plan.keep, toText)));
    out.attribute("max_error", plan.maxError);
    out.attribute("error", plan.error);
    out.attributeArray("wide_nodes", [&] {
      for (const WideNode &node : plan.wideNodes)
        out.object([&] {
          out.attribute("name", toText(node.name));
          out.attribute("cause", node.cause);
          out.attribute("reason", node.reason);
        });
    });
  });
  text += '\n';
  runtime::Status status = runtime::writeFile(path, text);
  return status.ok() ? Error::success() : makeError(status.message);
}

Expected<PrecisionPlan> readPrecisionPlan(StringRef path) {
  if (!sys::fs::exists(path))
    return makeError("there is no precision plan '" + path +
                     "'; add --calibration and --max-error to make it");
  Expected<json::Value> value = readJsonFile(path);
  if (!value)
    return value.takeError();
  json::Path::Root root("plan");
  json::ObjectMapper object(*value, root);
  int64_t version = 0;
  bool isValid = object && object.map("version", version);
  if (isValid && version != planVersion)
    return makeError("the precision plan '" + path + "' has version " +
                     Twine(version) + ", but this Rabbet reads version " +
                     Twine(planVersion) + "; calibrate again");
  PrecisionPlan plan;
  if (!isValid || !object.map("calculation_type", plan.mixed.calculationType) ||
      !object.map("acc_type", plan.mixed.accumulationType) ||
      !object.map("ops", plan.mixed.ops) ||
      !object.map("keep_precision", plan.keep) ||
      !object.map("wide_nodes", plan.wideNodes))
    return prefixError("'" + path + "' is not a precision plan",
                       root.getError());
  for (std::string &selector : plan.keep)
    selector = graph::unescapeListItem(selector);
  return plan;
}

} // namespace rabbet::measure
