#include "rabbet/Compiler/Pipelines.h"

#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Pass/CompletedSteps.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/CompileRegions.h"
#include "rabbet/Target/ModuleTargets.h"
#include "rabbet/Target/Placement.h"
#include "rabbet/Target/TargetParser.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace rabbet {

Expected<Pipeline> getStandardPipeline(const Registry &registry,
                                       const Targets &targets, Stage first,
                                       Stage last) {
  Pipeline pipeline;
  auto includes = [&](Stage stage) { return first <= stage && stage <= last; };
  auto addHook = [&](Hook hook) {
    for (const Target &target : targets)
      llvm::append_range(pipeline, target.getSteps(hook));
  };

  if (includes(Stage::Graph)) {
    pipeline.push_back({.pass = "graph-simplify", .level = 1});
    addHook(Hook::BeforePartition);
    if (llvm::any_of(targets, [](const Target &target) {
          return target.getKind().codegen.has_value();
        })) {
      pipeline.push_back({.pass = placePassName.str()});
      pipeline.push_back({.pass = partitionPassName.str()});
    }
    addHook(Hook::AfterPartition);
    addHook(Hook::Graph);
    pipeline.push_back({.pass = "graph-fuse", .level = 1});
    addHook(Hook::GraphToTIR);
    pipeline.push_back({.pass = "graph-to-tir", .essential = true});
  }
  if (includes(Stage::TIR)) {
    addHook(Hook::TIR);
    pipeline.push_back({.pass = "tir-merge-kernels", .level = 2});
    pipeline.push_back({.pass = "tir-evaluate-constants", .level = 1});
    // It drops the kernels that only constants needed.
    pipeline.push_back({.pass = "tir-merge-kernels", .level = 1});
    if (llvm::any_of(targets, [](const Target &target) {
          return target.getKind().codegen.has_value();
        }))
      pipeline.push_back(
          {.pass = compileRegionsPassName.str(), .essential = true});
    if (llvm::any_of(targets, [](const Target &target) {
          return target.getKind().lowersKernels();
        }))
      for (const char *pass : {"tir-insert-copies", "tir-plan-device-memory"})
        pipeline.push_back({.pass = pass, .essential = true});
    pipeline.push_back({.pass = "tir-plan-memory", .essential = true});
  }
  if (includes(Stage::Code)) {
    addHook(Hook::TIRToCode);
    pipeline.push_back({.pass = "tir-to-llvm", .essential = true});
  }
  return registry.passes.expand(pipeline);
}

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

/// The last pass that the IR itself shows to have run.
static StringRef getLastEvidentPass(ModuleOp module) {
  StringRef pass = module->hasAttr(tir::inputsAttrName) ? "graph-to-tir" : "";
  for (Operation &op : module)
    if (op.getName().getDialectNamespace() == "llvm")
      return "tir-to-llvm";
  if (pass.empty())
    module.walk([&](graph::GroupOp) { pass = "graph-fuse"; });
  return pass;
}

Expected<Pipeline> getRemainingSteps(const Pipeline &standard,
                                     ModuleOp module) {
  // The history may lack optional steps, and have passes of the user's own.
  SmallVector<StringRef> history = getCompletedSteps(module);
  auto next = standard.begin();
  for (StringRef done : history) {
    // Options cannot tell the user's run of this pass from a target's, but
    // their places can.
    bool byPlace = done == "graph-mixed-precision";
    auto isDone = [&](const PipelineStep &step) {
      return getStepId(step) == done;
    };
    auto step =
        std::find_if(next, standard.end(), [&](const PipelineStep &step) {
          return isDone(step) || step.essential || byPlace;
        });
    if (step != standard.end() && isDone(*step))
      next = step + 1;
  }
  auto evident = std::ranges::find(standard, getLastEvidentPass(module),
                                   &PipelineStep::pass);
  if (evident != standard.end())
    next = std::max(next, evident + 1);

  for (const PipelineStep &step : llvm::make_range(standard.begin(), next))
    if (step.level == 0 && !step.essential &&
        !llvm::is_contained(history, getStepId(step)))
      return makeError("the IR is past the point where '" + step.pass +
                       "' runs; start from an earlier one");
  return Pipeline(next, standard.end());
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
