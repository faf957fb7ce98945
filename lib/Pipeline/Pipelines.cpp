#include "rabbet/Pipeline/Pipelines.h"

#include "rabbet/Pipeline/Builder.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/ModuleTargets.h"
#include "rabbet/Target/TargetParser.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace rabbet {

Expected<Pipeline> parseUserPipeline(const Registry &registry, StringRef text) {
  Pipeline pipeline, standard;
  Targets targets;
  if (Error error = parsePipeline(text).moveInto(pipeline))
    return error;
  if (Error error = registry.passes.expand(pipeline).moveInto(pipeline))
    return error;

  auto setter =
      std::ranges::find(pipeline, setTargetsPassName, &PipelineStep::pass);
  StringRef targetText = setter == pipeline.end() || setter->options.empty()
                             ? StringRef()
                             : setter->options.at("targets");
  if (Error error =
          parseTargets(targetText, registry.targets).moveInto(targets))
    return error;
  if (Error error = getStandardPipeline(registry, targets).moveInto(standard))
    return error;
  standard.push_back(getSetTargetsStep(targets));
  for (PipelineStep &step : pipeline)
    step.essential |= llvm::any_of(standard, [&](const PipelineStep &known) {
      return known.essential && known.pass == step.pass;
    });
  return pipeline;
}

Expected<Pipeline> selectUserPipeline(const Registry &registry, StringRef text,
                                      const PassContext &context) {
  if (Error error = context.verify(registry.passes))
    return error;
  Expected<Pipeline> pipeline = parseUserPipeline(registry, text);
  if (!pipeline)
    return pipeline.takeError();
  return context.select(*pipeline);
}

static Expected<Pipeline> buildNamedPipeline(const Registry &registry,
                                             PassOptions options, Stage first,
                                             Stage last) {
  Targets targets;
  Pipeline pipeline;
  if (Error error =
          parseTargets(options["target"], registry.targets).moveInto(targets))
    return error;
  if (Error error = getStandardPipeline(registry, targets, first, last)
                        .moveInto(pipeline))
    return error;
  pipeline.insert(pipeline.begin(), getSetTargetsStep(targets));
  if (!options.contains("opt-level"))
    return pipeline;

  int level;
  if (!llvm::to_integer(options["opt-level"], level) || level < 0 ||
      level > maxOptLevel)
    return makeError("opt-level is 0 to " + Twine(maxOptLevel) + ", not '" +
                     options["opt-level"] + "'");
  // As in an inner context, this level overrides the outer one.
  for (PipelineStep &step : pipeline)
    step.level = step.level <= level ? 0 : maxOptLevel + 1;
  return pipeline;
}

void addNamedPipelines(Registry &registry) {
  auto add = [&](const char *name, const char *summary, Stage first,
                 Stage last) {
    cantFail(registry.passes.addPipeline(
        {name,
         summary,
         {"opt-level", "target"},
         [=, &registry](const PassOptions &options) {
           return buildNamedPipeline(registry, options, first, last);
         }}));
  };
  add("rabbet-compile", "All that `rabbet compile` runs", Stage::Graph,
      Stage::Code);
  add("rabbet-to-tir", "From a graph to kernels with planned memory",
      Stage::Graph, Stage::TIR);
  add("rabbet-to-llvm", "From planned memory to the LLVM dialect", Stage::Code,
      Stage::Code);

  auto buildNative = [&registry](const PassOptions &) {
    Expected<Pipeline> pipeline =
        buildNamedPipeline(registry, {}, Stage::TIR, Stage::Code);
    if (pipeline)
      llvm::erase_if(*pipeline, std::not_fn(&PipelineStep::essential));
    return pipeline;
  };
  cantFail(registry.passes.addPipeline(
      {"tir-to-native",
       "Lowers kernels for this machine, with no optional pass",
       {},
       buildNative}));
}

} // namespace rabbet
