#include "rabbet/Pass/PassTable.h"

#include "StepPass.h"
#include "rabbet/Support/Errors.h"

using namespace mlir;
using llvm::Error;

namespace rabbet {
namespace {

/// Lists a pass's options, which MLIR keeps private. It adds one more option to
/// the pass, since each option points to the table of them all.
class OptionProbe {
public:
  explicit OptionProbe(Pass &pass) : probe(pass, "probe-of-options") {}

  std::vector<std::string> getNames() const {
    std::vector<std::string> names;
    for (const auto &[name, option] : (*probe.Subs.begin())->OptionsMap)
      if (option != &probe)
        names.emplace_back(name);
    llvm::sort(names);
    return names;
  }

  const llvm::cl::Option *find(StringRef name) const {
    return (*probe.Subs.begin())->OptionsMap.lookup(name);
  }

private:
  Pass::Option<bool> probe;
};

PassOptions getDefaultOptions(Pass &pass) {
  std::string text;
  llvm::raw_string_ostream os(text);
  pass.printAsTextualPipeline(os);
  std::optional<Pipeline> parsed = expectedToStdOptional(parsePipeline(text));
  return parsed ? parsed->front().options : PassOptions();
}

/// LLVM prints its own complaints about values instead of returning them, so
/// the usual mistakes are caught first. Returns what the value should be.
StringRef findMismatch(StringRef value, StringRef defaultValue) {
  int64_t number;
  if (defaultValue == "true" || defaultValue == "false")
    return llvm::is_contained({"true", "false", "1", "0"}, value)
               ? ""
               : "true or false";
  if (llvm::to_integer(defaultValue, number) &&
      !llvm::to_integer(value, number))
    return "an integer";
  return "";
}

Error addToManager(const PassInfo &info, OpPassManager &manager,
                   const PassOptions &options) {
  std::string text = printPassOptions(options);
  std::string reason;
  if (succeeded(info.addToPipeline(manager, text, [&](const Twine &message) {
        reason = message.str();
        return failure();
      })))
    return Error::success();
  return makeError(
      "pass '" + info.getPassArgument() + "' cannot take '" + text + "'" +
      (reason.empty() ? "" : ": " + StringRef(reason).rtrim().str()));
}

} // namespace

Error PassTable::checkUnused(StringRef name) const {
  if (name.empty())
    return makeError("a pass or pipeline must have a name");
  if (contains(name))
    return makeError("there already is a pass or pipeline called '" + name +
                     "'");
  return Error::success();
}

Error PassTable::addPass(const PassAllocatorFunction &create) {
  std::unique_ptr<Pass> pass = create();
  StringRef name = pass->getArgument();
  if (Error error = checkUnused(name))
    return error;
  passes.emplace(name, PassInfo(name, pass->getDescription(), create));
  unregistered.push_back(create);
  return Error::success();
}

void PassTable::addRegisteredPasses(ArrayRef<StringRef> names) {
  for (StringRef name : names) {
    const PassInfo *info = PassInfo::lookup(name);
    assert(info && "the pass is not in MLIR's registry");
    passes.emplace(name, *info);
  }
}

Error PassTable::addPipeline(NamedPipeline pipeline) {
  if (Error error = checkUnused(pipeline.name))
    return error;
  pipelines.emplace(pipeline.name, pipeline);
  return Error::success();
}

bool PassTable::contains(StringRef name) const {
  return passes.contains(name) || pipelines.contains(name);
}

std::vector<std::string> PassTable::getPassNames() const {
  auto names = llvm::make_first_range(passes);
  return {names.begin(), names.end()};
}

std::map<std::string, std::string> PassTable::getSummaries() const {
  std::map<std::string, std::string> summaries;
  for (const auto &[name, pass] : passes)
    summaries[name] = pass.getPassDescription();
  for (const auto &[name, pipeline] : pipelines)
    summaries[name] = pipeline.summary;
  return summaries;
}

Error PassTable::checkPass(StringRef name) const {
  if (passes.contains(name))
    return Error::success();
  return makeUnknownNameError("pass", name, getPassNames());
}

/// A manager for any op, holding just that pass with its default options.
OpPassManager PassTable::instantiate(StringRef pass) const {
  OpPassManager manager;
  cantFail(addToManager(passes.find(pass)->second, manager, {}));
  return manager;
}

Error PassTable::checkOptions(StringRef pass,
                              const PassOptions &options) const {
  if (Error error = checkPass(pass))
    return error;
  if (options.empty())
    return Error::success();

  OpPassManager manager = instantiate(pass);
  PassOptions defaults = getDefaultOptions(*manager.begin());
  OptionProbe probe(*manager.begin());
  for (const auto &[name, value] : options) {
    if (!probe.find(name))
      return makeUnknownNameError(pass + " option", name, probe.getNames());
    StringRef wanted = findMismatch(value, defaults[name]);
    if (!wanted.empty())
      return makeError("the " + pass + " option '" + name + "' takes " +
                       wanted + ", not '" + value + "'");
  }
  return addToManager(passes.find(pass)->second, manager, options);
}

Error PassTable::expandStep(PipelineStep step, Pipeline &expanded) const {
  if (!contains(step.pass)) {
    std::vector<std::string> names = getPassNames();
    llvm::append_range(names, llvm::make_first_range(pipelines));
    return makeUnknownNameError("pass", step.pass, names);
  }

  if (auto named = pipelines.find(step.pass); named != pipelines.end()) {
    const NamedPipeline &pipeline = named->second;
    if (!step.anchors.empty())
      return makeError("'" + step.pass +
                       "' runs on the whole module, not on '" +
                       step.anchors.back() + "'");
    for (const auto &[name, value] : step.options)
      if (!llvm::is_contained(pipeline.optionNames, name))
        return makeUnknownNameError(step.pass + " option", name,
                                    pipeline.optionNames);
    llvm::Expected<Pipeline> steps = pipeline.build(step.options);
    if (!steps)
      return steps.takeError();
    for (PipelineStep &inner : *steps) {
      inner.level = std::max(inner.level, step.level);
      if (Error error = expandStep(inner, expanded))
        return error;
    }
    return Error::success();
  }

  if (Error error = checkOptions(step.pass, step.options))
    return error;
  OpPassManager manager = instantiate(step.pass);
  if (std::optional<StringRef> op = manager.begin()->getOpName()) {
    if (step.anchors.empty() && *op != ModuleOp::getOperationName())
      step.anchors = {op->str()};
    if (!step.anchors.empty() && step.anchors.back() != *op)
      return makeError("'" + step.pass + "' runs on '" + *op + "', not on '" +
                       step.anchors.back() + "'");
  }
  expanded.push_back(std::move(step));
  return Error::success();
}

llvm::Expected<Pipeline> PassTable::expand(const Pipeline &pipeline) const {
  Pipeline expanded;
  for (const PipelineStep &step : pipeline)
    if (Error error = expandStep(step, expanded))
      return error;
  return expanded;
}

Error PassTable::populate(OpPassManager &manager,
                          const Pipeline &pipeline) const {
  for (const PipelineStep &step : pipeline) {
    OpPassManager nested(ModuleOp::getOperationName());
    OpPassManager *innermost = step.anchors.empty() ? &manager : &nested;
    for (const std::string &anchor : step.anchors)
      innermost = &innermost->nest(anchor);
    if (Error error =
            addToManager(passes.at(step.pass), *innermost, step.options))
      return error;
    if (!step.anchors.empty())
      manager.addPass(std::make_unique<StepPass>(step, std::move(nested)));
  }
  return Error::success();
}

void PassTable::addToMlirRegistry() const {
  for (const PassAllocatorFunction &create : unregistered)
    if (!PassInfo::lookup(create()->getArgument()))
      registerPass(create);

  for (const NamedPipeline &pipeline : llvm::make_second_range(pipelines)) {
    if (PassPipelineInfo::lookup(pipeline.name))
      continue;
    auto add = [this, name = pipeline.name](
                   OpPassManager &manager, StringRef options,
                   function_ref<LogicalResult(const Twine &)> fail) {
      Pipeline steps = {{.pass = name}};
      Error error = parsePassOptions(options).moveInto(steps[0].options);
      if (!error)
        error = expand(steps).moveInto(steps);
      if (!error)
        error = populate(manager, steps);
      return error ? fail(toString(std::move(error))) : success();
    };
    registerPassPipeline(pipeline.name, pipeline.summary, add, [](auto) {});
  }
}

} // namespace rabbet
