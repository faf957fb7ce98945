#include "Plan.h"

#include "rabbet/Base/Files.h"
#include "rabbet/Dialect/Graph/Transforms/Selector.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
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

namespace rabbet::precision {

static constexpr int64_t planVersion = 1;

MixedPrecision findMixedPrecision(const Pipeline &pipeline) {
  auto step = std::ranges::find(pipeline, mixedPrecisionPassName.str(),
                                &PipelineStep::pass);
  if (step == pipeline.end())
    return {};
  PassOptions options = step->options;
  options.insert({{"calculation-type", "float16"}, {"acc-type", "float32"}});
  MixedPrecision mixed{
      true, {}, options["calculation-type"], options["acc-type"]};
  if (!options["ops"].empty())
    for (StringRef op : split(options["ops"], ','))
      mixed.ops.push_back(op.str());
  return mixed;
}

Error checkPlanPath(StringRef path) {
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

Error writePlan(const Plan &plan, const std::string &path) {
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

static Expected<Plan> readPlan(StringRef path) {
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
  Plan plan;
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

/// The plan turns mixed precision on, unless a target has done so, and fills in
/// what the flags leave open.
static void adopt(const Plan &plan, bool targetAsks,
                  PrecisionOptions &options) {
  MixedPrecision &mixed = options.mixed;
  mixed.enabled |= !targetAsks;
  if (mixed.enabled && mixed.ops.empty())
    mixed.ops = plan.mixed.ops;
  if (mixed.enabled && mixed.calculationType.empty())
    mixed.calculationType = plan.mixed.calculationType;
  if (mixed.enabled && mixed.accumulationType.empty())
    mixed.accumulationType = plan.mixed.accumulationType;
  for (const std::string &selector : plan.keep)
    if (!is_contained(options.keep, selector))
      options.keep.push_back(selector);
  append_range(options.wideNodes, plan.wideNodes);
}

static std::string describe(MixedPrecision mixed) {
  sort(mixed.ops);
  return formatv("{0} with {1} sums on {2}", mixed.calculationType,
                 mixed.accumulationType,
                 mixed.ops.empty() ? "the default ops" : join(mixed.ops, " "));
}

static Error addGlobalStep(const MixedPrecision &mixed, bool isUsersPipeline,
                           Pipeline &pipeline) {
  if (Error error = mixed.verify("--mixed-precision"); error || !mixed.enabled)
    return error;
  if (isUsersPipeline)
    return makeError("--pass-pipeline runs only its own passes; name " +
                     mixedPrecisionPassName +
                     " there in place of --mixed-precision");
  auto find = [&](StringRef pass) {
    return std::ranges::find(pipeline, pass, &PipelineStep::pass);
  };
  if (find("graph-fuse") == pipeline.end())
    return makeError("the IR is past the point where types are chosen; leave "
                     "--mixed-precision out, or start from an earlier one");
  auto simplify = find("graph-simplify");
  pipeline.insert(simplify == pipeline.end() ? pipeline.begin() : simplify + 1,
                  mixed.getStep());
  return Error::success();
}

static void addItem(std::string &list, StringRef text, StringRef suffix = {}) {
  list += (list.empty() ? "" : ",") + graph::escapeListItem(text);
  list += suffix;
}

Error addSteps(const CompileOptions &compile, Pipeline &pipeline) {
  PrecisionOptions options = compile.precision;
  if (!options.calibration.empty())
    return makeError("the pipeline depends on what calibration finds; compile "
                     "with --precision-plan first, then give that plan alone");
  if (options.maxError)
    return makeError("--max-error needs --calibration, the data to measure "
                     "the error on");
  std::optional<Plan> plan;
  if (!options.planFile.empty()) {
    if (Error error = readPlan(options.planFile).moveInto(plan))
      return error;
    adopt(*plan, findMixedPrecision(pipeline).enabled, options);
  }
  if (Error error = addGlobalStep(options.mixed,
                                  compile.passPipeline.has_value(), pipeline))
    return error;

  MixedPrecision first = findMixedPrecision(pipeline);
  if (!first.enabled && !options.keep.empty())
    return makeError("--keep-precision needs --mixed-precision");
  if (plan && describe(plan->mixed) != describe(first))
    return makeError("the precision plan '" + options.planFile + "' is for " +
                     describe(plan->mixed) + ", not for " + describe(first) +
                     "; leave those flags out, or calibrate again");
  for (PipelineStep &step : pipeline) {
    if (step.pass != mixedPrecisionPassName)
      continue;
    for (const std::string &selector : options.keep)
      addItem(step.options["keep"], selector);
    for (const WideNode &node : options.wideNodes)
      addItem(step.options["planned"], node.name, ":" + node.cause);
  }
  return Error::success();
}

} // namespace rabbet::precision
