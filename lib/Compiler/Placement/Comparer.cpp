#include "Comparer.h"

#include "../InProcess.h"
#include "NominalSizes.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/Placement.h"

using namespace llvm;

namespace rabbet::placement {

/// Partitioning is among them, since it hands light regions back to the host.
static size_t countPlacingSteps(ArrayRef<PipelineStep> steps) {
  const auto *last =
      std::ranges::find(steps, partitionPassName, &PipelineStep::pass);
  return last == steps.end() ? 1 : last - steps.begin() + 1;
}

Comparer::Comparer(std::shared_ptr<const Registry> registry, Pipeline steps,
                   StringRef targets, int threads)
    : registry(std::move(registry)),
      placing(ArrayRef(steps).take_front(countPlacingSteps(steps)).vec()),
      lowering(ArrayRef(steps).drop_front(placing.size()).vec()),
      threads(threads), cache(join_items('\n', targets, printPipeline(lowering),
                                         std::to_string(threads))) {}

Expected<std::unique_ptr<runtime::Session>> startTiming(Module module,
                                                        int threads) {
  Expected<CompiledModel> model = CompiledModel::create(std::move(module));
  if (!model)
    return model.takeError();
  return startSession(
      *model, {.threads = threads},
      {.purpose = "--placement measured runs the model",
       .advice = "As an estimate, leave -mtriple and -mcpu out and save the "
                 "choice with --placement-plan F.json; then compile for the "
                 "target with that plan alone"});
}

Expected<Module> Comparer::place(const Candidate &candidate,
                                 const graph::PlacementPlan &plan) const {
  Expected<Module> module = Module::parse(registry, candidate.bytecode);
  if (!module)
    return module;
  Pipeline steps = placing;
  if (!plan.empty())
    steps.front().options["plan"] = graph::printPlacementPlan(plan);
  if (Error error = module->run(steps, {}))
    return error;
  return module;
}

Expected<Costs> Comparer::time(std::vector<Module> placed,
                               const SymbolValues &sizes, Turns turns) const {
  std::vector<std::unique_ptr<runtime::Session>> sessions;
  for (Module &module : placed) {
    if (Error error = module.run(lowering, {}))
      return error;
    if (Error error = startTiming(std::move(module), threads)
                          .moveInto(sessions.emplace_back()))
      return error;
  }
  Expected<Costs> seconds = timeSessions(sessions, sizes, turns);
  if (seconds)
    return seconds;
  return makeError("measured placement cannot run the model on made-up "
                   "inputs: " +
                   toString(seconds.takeError()) +
                   ". Try other --placement-sizes, or place ops with --place");
}

Expected<Comparison> Comparer::compare(const Candidate &candidate,
                                       ArrayRef<graph::PlacementPlan> plans,
                                       Turns turns) {
  // Plans that give the same code share a build.
  std::vector<Module> builds;
  std::vector<std::string> structures;
  std::vector<std::optional<size_t>> buildOfPlan;
  for (const graph::PlacementPlan &plan : plans) {
    std::optional<Module> module = expectedToOptional(place(candidate, plan));
    buildOfPlan.emplace_back();
    if (!module)
      continue;
    std::string structure = describeStructure(module->getOp());
    buildOfPlan.back() = find(structures, structure) - structures.begin();
    if (buildOfPlan.back() == builds.size()) {
      builds.push_back(std::move(*module));
      structures.push_back(std::move(structure));
    }
  }

  // Or plans would count as impossible that were only cut short.
  if (registry->isCancelled())
    return makeError("the compile was cancelled");

  Comparison comparison{.seconds = {}, .hasChoice = builds.size() > 1};
  std::string key = printSizes(candidate.sizes) + "\n" + join(structures, "\n");
  std::optional<Costs> seconds = cache.find(key, builds.size());
  if (!seconds && !builds.empty()) {
    if (Error error =
            time(std::move(builds), candidate.sizes, turns).moveInto(seconds))
      return error;
    cache.add(key, *seconds);
  }
  for (std::optional<size_t> build : buildOfPlan)
    comparison.seconds.push_back(build ? (*seconds)[*build] : INFINITY);
  return comparison;
}

} // namespace rabbet::placement
