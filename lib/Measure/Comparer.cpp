#include "Comparer.h"

#include "NominalSizes.h"
#include "rabbet/Support/Errors.h"

using namespace llvm;

namespace rabbet::measure {

Comparer::Comparer(std::shared_ptr<const Registry> registry, Runner &runner,
                   StringRef conditions, Setup setup)
    : registry(std::move(registry)), runner(runner),
      cache(join_items('\n', conditions, printPipeline(setup.lowering),
                       std::to_string(setup.threads))),
      setup(std::move(setup)) {}

Expected<Module> Comparer::apply(const Candidate &candidate,
                                 const Pipeline &alternative) const {
  Expected<Module> module = Module::parse(registry, candidate.bytecode);
  if (module)
    if (Error error = module->run(alternative, {}))
      return error;
  return module;
}

Expected<Costs> Comparer::time(std::vector<Module> modules,
                               const SymbolValues &sizes, Turns turns) const {
  std::vector<std::unique_ptr<LoadedModel>> models;
  for (Module &module : modules) {
    Expected<CompiledModel> model =
        CompiledModel::create(std::move(module), setup.lowering);
    if (!model)
      return model.takeError();
    if (Error error = runner.load(*model, setup.threads, setup.cannotLoad)
                          .moveInto(models.emplace_back()))
      return error;
  }
  Expected<Costs> seconds = timeModels(models, sizes, turns);
  if (seconds)
    return seconds;
  return makeError(setup.cannotRun.purpose + ": " +
                   toString(seconds.takeError()) + ". " +
                   setup.cannotRun.advice);
}

Expected<Comparison> Comparer::compare(const Candidate &candidate,
                                       ArrayRef<Pipeline> alternatives,
                                       Turns turns) {
  // Alternatives that give the same code share a build.
  std::vector<Module> builds;
  std::vector<std::string> structures;
  std::vector<std::optional<size_t>> buildOfAlternative;
  for (const Pipeline &alternative : alternatives) {
    std::optional<Module> module =
        expectedToOptional(apply(candidate, alternative));
    buildOfAlternative.emplace_back();
    if (!module)
      continue;
    std::string structure = describeStructure(module->getOp());
    buildOfAlternative.back() =
        find(structures, structure) - structures.begin();
    if (buildOfAlternative.back() == builds.size()) {
      builds.push_back(std::move(*module));
      structures.push_back(std::move(structure));
    }
  }

  // Steps that were cancelled have failed too, and must not count as
  // impossible.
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
  for (std::optional<size_t> build : buildOfAlternative)
    comparison.seconds.push_back(build ? (*seconds)[*build] : INFINITY);
  return comparison;
}

} // namespace rabbet::measure
