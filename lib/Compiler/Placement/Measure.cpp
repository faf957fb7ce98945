// Times each layer and each pair of neighbours on every target, and finds the
// cheapest cover. That is an estimate, since a part alone has the caches to
// itself; so the cover must then beat the plain placements on the whole model.

#include "Measure.h"

#include "Comparer.h"
#include "NominalSizes.h"
#include "Plan.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/ModuleTargets.h"
#include "rabbet/Target/Placement.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace std::chrono_literals;
using llvm::Error;
using llvm::Expected;
using rabbet::graph::Layer;
using rabbet::graph::PlacementPlan;

namespace rabbet::placement {
namespace {

/// A mistake on a layer costs little, and the last comparison catches the rest.
constexpr Turns layerTurns{.count = 3, .length = 2ms};
constexpr Turns modelTurns{.count = 6, .length = 40ms};

/// A smaller lead than this is noise, and not worth a mix of targets.
constexpr double leastGain = 0.01;

/// "dnnl 1.25 ms, llvm 0.9 ms"
std::string printTimes(ArrayRef<std::string> names, const Costs &seconds) {
  StringList parts;
  for (auto [name, time] : llvm::zip(names, seconds)) {
    if (std::isinf(time))
      continue;
    double milliseconds = time * 1e3;
    int decimals = std::max(0, 2 - int(std::floor(std::log10(milliseconds))));
    llvm::raw_string_ostream(parts.emplace_back())
        << name << llvm::format(" %.*f ms", decimals, milliseconds);
  }
  return llvm::join(parts, ", ");
}

class Search {
public:
  Search(func::FuncOp model, Comparer &comparer, const Targets &targets,
         const PlacementOptions &options)
      : model(model), layers(graph::getLayers(model)), comparer(comparer),
        options(options) {
    for (const Target &target : targets)
      kinds.push_back(target.getKind().name);
  }

  Expected<PlacementPlan> run();

private:
  Error timeLayers();
  Expected<Comparison> compareTargets(ArrayRef<Layer> part);
  PlacementPlan getPlan(ArrayRef<Layer> part, ArrayRef<size_t> targets) const;
  std::vector<PlacementPlan> getUniformPlans(ArrayRef<Layer> part) const;
  std::string describeConditions() const;

  void showProgress(const Twine &text) const {
    if (options.showProgress)
      options.showProgress(text.str());
  }

  func::FuncOp model;
  std::vector<Layer> layers;
  Comparer &comparer;
  const PlacementOptions &options;
  StringList kinds;

  /// By layer.
  std::vector<LayerCosts> costs;
  std::vector<bool> hasChoice;
};

PlacementPlan Search::getPlan(ArrayRef<Layer> part,
                              ArrayRef<size_t> targets) const {
  PlacementPlan plan;
  for (auto [layer, target] : llvm::zip_equal(part, targets))
    plan.push_back({layer.node.str(), kinds[target]});
  return plan;
}

std::vector<PlacementPlan> Search::getUniformPlans(ArrayRef<Layer> part) const {
  std::vector<PlacementPlan> plans;
  for (size_t target : llvm::seq(kinds.size()))
    plans.push_back(getPlan(part, std::vector<size_t>(part.size(), target)));
  return plans;
}

Expected<Comparison> Search::compareTargets(ArrayRef<Layer> part) {
  // Only the timing of the whole model can judge what data gives sizes to.
  std::optional<SymbolValues> sizes = getSizesFor(part, options.sizes);
  if (!sizes)
    return Comparison{.seconds = Costs(kinds.size(), 0), .hasChoice = false};
  return comparer.compare(Candidate::extract(model, part, *sizes),
                          getUniformPlans(part), layerTurns);
}

Error Search::timeLayers() {
  for (size_t index : llvm::seq(layers.size())) {
    showProgress("timing layer " + Twine(index + 1) + " of " +
                 Twine(layers.size()));
    Expected<Comparison> alone = compareTargets(layers[index]);
    if (!alone)
      return alone.takeError();
    costs.push_back({alone->seconds});
    hasChoice.push_back(alone->hasChoice);
    if (index == 0)
      continue;
    ArrayRef<Layer> both = ArrayRef(layers).slice(index - 1, 2);
    if (!getSizesFor(both, options.sizes)) {
      for (auto [first, second] :
           llvm::zip(costs[index - 1].alone, alone->seconds))
        costs.back().withPrevious.push_back(first + second);
      continue;
    }
    Expected<Comparison> pair = compareTargets(both);
    if (!pair)
      return pair.takeError();
    costs.back().withPrevious = pair->seconds;
  }
  return Error::success();
}

std::string Search::describeConditions() const {
  std::string text = llvm::formatv("measured on {0} thread{1}", options.threads,
                                   options.threads == 1 ? "" : "s");
  return options.sizes.empty() ? text
                               : text + " with " + printSizes(options.sizes);
}

Expected<PlacementPlan> Search::run() {
  auto clear = llvm::scope_exit([&] { showProgress(""); });
  Candidate whole =
      Candidate::getWhole(model->getParentOfType<ModuleOp>(), options.sizes);
  // A pin that cannot be met is the user's mistake, whatever the plan.
  if (Error error = comparer.place(whole, {}).takeError())
    return error;
  if (Error error = timeLayers())
    return error;

  std::vector<PlacementPlan> plans = getUniformPlans(layers);
  plans.push_back(getPlan(layers, findCheapestCover(costs).targets));
  // It differs from the first only with two targets besides the host.
  plans.emplace_back();
  showProgress("timing the whole model");
  Expected<Comparison> last = comparer.compare(whole, plans, modelTurns);
  if (!last)
    return last.takeError();

  Costs scores = last->seconds;
  for (double &mixed : llvm::drop_begin(scores, kinds.size()))
    mixed *= 1 + leastGain;
  PlacementPlan plan = plans[llvm::min_element(scores) - scores.begin()];
  StringList names = kinds;
  names.push_back("cheapest cover");
  for (auto [index, choice] : llvm::enumerate(plan))
    if (hasChoice[index])
      choice.reason = describeConditions() + ": its layer alone takes " +
                      printTimes(kinds, costs[index].alone) +
                      "; the whole model " + printTimes(names, last->seconds);
  return plan;
}

/// Compiles and loads a model that does nothing, which is quick.
Error checkTargetRunsHere(const std::shared_ptr<const Registry> &registry,
                          const Targets &targets) {
  Expected<Module> module = Module::parse(
      registry, "func.func @main(%x: tensor<f32>) -> tensor<f32> {"
                "  return %x : tensor<f32> }");
  if (!module)
    return module.takeError();
  Expected<Pipeline> pipeline =
      getPipeline(*registry, module->getOp(), {.target = targets.back().str()});
  if (!pipeline)
    return pipeline.takeError();
  if (Error error = module->run(*pipeline, {}))
    return error;
  return startTiming(std::move(*module), 1).takeError();
}

/// Times hold only for the device and the driver that gave them.
Expected<std::string> describeTargets(const Targets &targets) {
  std::string text = printTargets(targets);
  if (llvm::none_of(targets, [](const Target &target) {
        return target.getKind().lowersKernels();
      }))
    return text;
  auto devices = runtime::listDevices();
  if (!devices.ok())
    return makeError("--placement measured runs the model, and there is no "
                     "device to run it on: " +
                     devices.status().message);
  for (const rabbet_device_info &device : *devices)
    text += llvm::formatv("\n{0} {1}", device.name, device.driver);
  return text + llvm::sys::Process::GetEnv("RABBET_DEVICE").value_or("");
}

Expected<PlacementPlan> findPlan(const Module &module, const Pipeline &pipeline,
                                 PlacementOptions options) {
  // It owns nothing: the module outlives the search.
  std::shared_ptr<const Registry> registry(std::shared_ptr<void>(),
                                           &module.getRegistry());
  Expected<Module> copy =
      Module::parse(registry, module.print(IRFormat::Bytecode));
  if (!copy)
    return copy.takeError();
  auto place = std::ranges::find(pipeline, placePassName, &PipelineStep::pass);
  Pipeline before(pipeline.begin(), place);
  if (place == pipeline.end())
    llvm::erase_if(before, [](const PipelineStep &step) {
      return step.pass != setTargetsPassName;
    });
  if (Error error = copy->run(before, {}))
    return error;

  Expected<Targets> targets =
      getModuleTargets(copy->getOp(), registry->targets);
  if (!targets)
    return targets.takeError();
  if (!targets->empty())
    if (Error error = checkTargetRunsHere(registry, *targets))
      return error;
  if (targets->size() == 1)
    return PlacementPlan();
  auto model = copy->getOp().lookupSymbol<func::FuncOp>(graph::entryName);
  if (place == pipeline.end() || targets->empty() || !model ||
      !model.getBody().hasOneBlock())
    return makeError("--placement measured needs a model that has yet to go "
                     "through " +
                     placePassName + "; start from the ONNX file");

  if (Error error = chooseSizes(model, options.sizes).moveInto(options.sizes))
    return error;
  options.threads = runtime::Executor(options.threads).getThreads();
  Expected<std::string> described = describeTargets(*targets);
  if (!described)
    return described.takeError();
  Comparer comparer(registry, {place, pipeline.end()}, *described,
                    options.threads);
  return Search(model, comparer, *targets, options).run();
}

} // namespace

Error measure(const Module &module, CompileOptions &options,
              const PassContext &outer) {
  PlacementOptions request = std::exchange(options.placement, {});
  if (Error error = checkPlanPath(request.planFile))
    return error;
  Expected<Pipeline> pipeline =
      getPipeline(module.getRegistry(), module.getOp(), options, outer);
  if (!pipeline)
    return pipeline.takeError();
  Expected<PlacementPlan> plan = findPlan(module, *pipeline, request);
  if (!plan)
    return plan.takeError();
  options.placement.plan = graph::printPlacementPlan(*plan);
  return request.planFile.empty() ? Error::success()
                                  : writePlan(*plan, request.planFile);
}

} // namespace rabbet::placement
