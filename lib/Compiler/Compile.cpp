#include "rabbet/Compiler/Compile.h"

#include "Offloads.h"
#include "Placement/Measure.h"
#include "Placement/Plan.h"
#include "Precision/Calibration.h"
#include "Precision/Plan.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "rabbet/Compiler/Pipelines.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Weights.h"
#include "rabbet/Target/ModuleTargets.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace rabbet {
namespace {

struct Plan {
  Targets targets;
  Pipeline pipeline;
};

/// The targets that the IR or a user's pipeline has settled; empty if neither
/// has.
Expected<Targets> getSettledTargets(const Registry &registry, ModuleOp module,
                                    const Pipeline &pipeline) {
  if (module && module->hasAttr(tir::targetsAttrName))
    return getModuleTargets(module, registry.targets);
  for (PipelineStep step : pipeline)
    if (step.pass == setTargetsPassName)
      return parseTargets(step.options["targets"], registry.targets);
  return Targets();
}

Expected<Targets> chooseTargets(const Registry &registry, Targets settled,
                                const CompileOptions &options) {
  if (!settled.empty() && options.target.empty() &&
      options.targetOptions.empty())
    return settled;
  Expected<Targets> asked =
      parseTargets(options.target, registry.targets, options.targetOptions);
  if (asked && !settled.empty() &&
      printTargets(*asked) != printTargets(settled))
    return makeError("the IR or the pipeline is for the target '" +
                     printTargets(settled) + "', not for '" +
                     printTargets(*asked) +
                     "'; leave the target out, or start from the model");
  return asked;
}

/// Adds what the user asked of the graph, which runs at every level and ahead
/// of the targets' own passes.
Error addRequestedSteps(const CompileOptions &options, Pipeline &pipeline) {
  if (options.desiredLayouts.empty())
    return options.desiredLayoutOps.empty()
               ? Error::success()
               : makeError("--desired-layout-ops needs --desired-layout, such "
                           "as NHWC, NCHW or NCHW4c");
  if (options.passPipeline)
    return makeError("--pass-pipeline runs only its own passes; name "
                     "graph-convert-layout there in place of --desired-layout");
  auto find = [&](StringRef pass) {
    return std::ranges::find(pipeline, pass, &PipelineStep::pass);
  };
  if (find("graph-fuse") == pipeline.end())
    return makeError("the IR is past the point where layouts are chosen; leave "
                     "--desired-layout out, or start from an earlier one");

  PipelineStep step{
      .pass = "graph-convert-layout",
      .options = {{"layouts", llvm::join(options.desiredLayouts, ",")},
                  {"pin", "true"}}};
  if (!options.desiredLayoutOps.empty())
    step.options["ops"] = llvm::join(options.desiredLayoutOps, ",");
  auto simplify = find("graph-simplify");
  pipeline.insert(simplify == pipeline.end() ? pipeline.begin() : simplify + 1,
                  step);
  return Error::success();
}

/// A user's pipeline does not run the hooks of the targets that flags describe.
Error checkTargetsPrecision(const Targets &targets, const Pipeline &pipeline) {
  for (const Target &target : targets) {
    for (const PipelineStep &asked : target.getSteps(Hook::Graph)) {
      auto isAsked = [&](const PipelineStep &step) {
        return step.pass == asked.pass && step.options == asked.options;
      };
      if (asked.pass == mixedPrecisionPassName &&
          llvm::none_of(pipeline, isAsked))
        return makeError(
            "--pass-pipeline runs only its own passes; name " + asked.pass +
            " there, with the same options, in place of --target-" +
            target.getKind().name + "-mixed-precision");
    }
  }
  return Error::success();
}

/// The options of these passes come from flags, unless a level brings them in.
bool isSetByFlags(const PipelineStep &step) {
  return step.level == 0 &&
         llvm::is_contained({"graph-convert-layout", "graph-mixed-precision",
                             "graph-place", "tir-set-targets"},
                            step.pass);
}

Error checkConfigAgainstFlags(const Pipeline &pipeline,
                              const PassContext &context) {
  for (const PipelineStep &step :
       llvm::make_filter_range(pipeline, isSetByFlags)) {
    for (const auto &[option, value] : step.options) {
      auto entry = context.config.find(step.pass + "." + option);
      if (entry != context.config.end() && entry->second != value)
        return makeError("the config key '" + entry->first + "' says '" +
                         entry->second + "', but the other flags say '" +
                         value + "'; leave one out");
    }
  }
  return Error::success();
}

void warnOfDisabledRequests(const Pipeline &pipeline,
                            const PassContext &context, MLIRContext *ir) {
  for (const std::string &pass : context.disabledPasses)
    if (llvm::any_of(pipeline, [&](const PipelineStep &step) {
          return step.pass == pass && isSetByFlags(step) && !step.essential;
        }))
      emitWarning(UnknownLoc::get(ir))
          << "'" << pass
          << "' is disabled, so the flags that ask for it do nothing";
}

/// What remains of the standard pipeline for `module`, which may be null.
Expected<Pipeline> getStandardSteps(const Registry &registry, ModuleOp module,
                                    const Targets &targets,
                                    const PassContext &context, Stage last) {
  Pipeline pipeline;
  if (Error error = getStandardPipeline(registry, targets, Stage::Graph, last)
                        .moveInto(pipeline))
    return error;
  if (!module)
    return pipeline;
  if (Error error = checkConfigAgainstFlags(pipeline, context))
    return error;
  // The module's history has the steps as they were configured.
  PassContext configOnly{.requiredPasses = context.requiredPasses,
                         .config = context.config};
  return getRemainingSteps(cantFail(configOnly.select(pipeline)), module);
}

Expected<Plan> makePlan(const Registry &registry, ModuleOp module,
                        const CompileOptions &options,
                        const PassContext &context, Stage last = Stage::Code) {
  Plan plan;
  Pipeline &pipeline = plan.pipeline;
  if (Error error = context.verify(registry.passes))
    return error;
  if (options.passPipeline)
    if (Error error = parseUserPipeline(registry, *options.passPipeline)
                          .moveInto(pipeline))
      return error;
  if (Error error =
          getSettledTargets(registry, module, pipeline).moveInto(plan.targets))
    return error;
  bool flagsChooseTargets = plan.targets.empty();
  if (Error error =
          chooseTargets(registry, plan.targets, options).moveInto(plan.targets))
    return error;
  if (options.passPipeline && flagsChooseTargets)
    if (Error error = checkTargetsPrecision(plan.targets, pipeline))
      return error;

  if (!options.passPipeline)
    if (Error error =
            getStandardSteps(registry, module, plan.targets, context, last)
                .moveInto(pipeline))
      return error;
  if (Error error = addPlacementSteps(module, options, pipeline))
    return error;
  // Each goes right after simplification, so layouts end up first.
  if (Error error = precision::addSteps(options, pipeline))
    return error;
  if (Error error = addRequestedSteps(options, pipeline))
    return error;
  if (Error error = placement::addPlan(options.placement, pipeline))
    return error;
  bool moduleHasTargets =
      module && module->getAttr(tir::targetsAttrName) ==
                    getTargetsAttr(plan.targets, module.getContext());
  if (!moduleHasTargets && std::ranges::count(pipeline, setTargetsPassName,
                                              &PipelineStep::pass) == 0)
    pipeline.insert(pipeline.begin(), getSetTargetsStep(plan.targets));
  if (!options.passPipeline) {
    if (Error error = checkConfigAgainstFlags(pipeline, context))
      return error;
    if (module)
      warnOfDisabledRequests(pipeline, context, module.getContext());
  }
  if (Error error = context.select(pipeline).moveInto(pipeline))
    return error;
  return plan;
}

Error checkWeights(ModuleOp module) {
  AttrTypeWalker walker;
  walker.addWalk([](DenseResourceElementsAttr weight) {
    SmallVector<char> unused;
    return failed(getWeightBytes(weight, unused)) ? WalkResult::interrupt()
                                                  : WalkResult::advance();
  });
  WalkResult result = module->walk(
      [&](Operation *op) { return walker.walk(op->getAttrDictionary()); });
  if (!result.wasInterrupted())
    return Error::success();
  return makeError(
      "the IR's weights were elided or cut short, so it cannot be compiled; "
      "use what `rabbet import` or `rabbet-opt` writes without --mlir-elide-*");
}

/// Makes the texts that `--dump-code` asks for.
class CodeDumper : public Instrument {
public:
  explicit CodeDumper(std::vector<std::string> formats)
      : formats(std::move(formats)) {}

  Error check(const Plan &plan) const {
    std::vector<std::string> known = {"graph", "tir"};
    for (const Target &target : plan.targets)
      llvm::append_range(known,
                         llvm::make_first_range(target.getKind().listings));
    for (const std::string &format : formats) {
      if (!llvm::is_contained(known, format))
        return makeUnknownNameError("--dump-code format", format, known);
      StringRef pass = format == "graph" ? graphPass
                       : format == "tir" ? tirPass
                                         : StringRef();
      if (!pass.empty() &&
          std::ranges::count(plan.pipeline, pass, &PipelineStep::pass) == 0)
        return makeError("cannot dump '" + format +
                         "': this compile does not run " + pass);
    }
    return Error::success();
  }

  Error beforePass(const PassRun &run) override {
    return dumpIf(graphPass, "graph", run);
  }
  Error afterPass(const PassRun &run) override {
    return dumpIf(tirPass, "tir", run);
  }

  Error finish(const Targets &targets, CompiledModel &model) {
    for (const Target &target : targets) {
      for (const auto &[format, list] : target.getKind().listings) {
        if (!llvm::is_contained(formats, format))
          continue;
        FailureOr<std::string> text = list(model.getModule().getOp());
        if (failed(text))
          return model.getModule().takeErrors();
        texts[format] += *text;
      }
    }
    model.dumps = std::move(texts);
    return Error::success();
  }

private:
  static constexpr StringRef graphPass = "graph-to-tir";
  static constexpr StringRef tirPass = "tir-plan-memory";

  Error dumpIf(StringRef pass, const char *format, const PassRun &run) {
    if (run.depth == 0 && run.name == pass &&
        llvm::is_contained(formats, format)) {
      llvm::raw_string_ostream os(texts[format]);
      printIR(run.op, os, IRFormat::Outline);
    }
    return Error::success();
  }

  std::vector<std::string> formats;
  std::map<std::string, std::string> texts;
};

} // namespace

Expected<Pipeline> getPipeline(const Registry &registry, ModuleOp module,
                               const CompileOptions &options,
                               const PassContext &outer) {
  Expected<Plan> plan =
      makePlan(registry, module, options, outer.nest(options.context));
  if (!plan)
    return plan.takeError();
  return plan->pipeline;
}

static Expected<CompiledModel> calibrateAndCompile(Module module,
                                                   CompileOptions options,
                                                   const PassContext &outer) {
  if (Error error = checkWeights(module.getOp()))
    return error;
  Expected<std::string> report = precision::calibrate(module, options, outer);
  if (!report)
    return report.takeError();
  Expected<CompiledModel> model = compile(std::move(module), options, outer);
  if (model)
    model->calibrationReport = std::move(*report);
  return model;
}

static Expected<CompiledModel> measureAndCompile(Module module,
                                                 CompileOptions options,
                                                 const PassContext &outer) {
  if (Error error = checkWeights(module.getOp()))
    return error;
  if (Error error = placement::measure(module, options, outer))
    return error;
  return compile(std::move(module), options, outer);
}

Expected<CompiledModel> compile(Module module, const CompileOptions &options,
                                const PassContext &outer) {
  if (!options.precision.calibration.empty())
    return calibrateAndCompile(std::move(module), options, outer);
  if (options.placement.measured)
    return measureAndCompile(std::move(module), options, outer);
  Expected<Plan> plan = makePlan(module.getRegistry(), module.getOp(), options,
                                 outer.nest(options.context));
  if (!plan)
    return plan.takeError();
  auto dumper = std::make_shared<CodeDumper>(options.dumpCode);
  if (Error error = dumper->check(*plan))
    return error;
  if (Error error = checkWeights(module.getOp()))
    return error;

  PassContext inner = options.context;
  if (!options.dumpCode.empty())
    inner.instruments.push_back(dumper);
  if (Error error = outer.within(inner, [&](const PassContext &context) {
        return module.run(plan->pipeline, context);
      }))
    return error;

  Expected<CompiledModel> model = CompiledModel::create(std::move(module));
  if (model)
    if (Error error = dumper->finish(plan->targets, *model))
      return error;
  if (model && !options.dumpOffloads.empty())
    model->dumps["offloads"] =
        describeOffloads(model->getDescription(), plan->targets);
  return model;
}

Error lowerToTIR(Module &module, const CompileOptions &options,
                 const PassContext &outer) {
  if (options.passPipeline || !options.dumpCode.empty())
    return makeError(
        "--pass-pipeline and --dump-code apply only to a whole compile");
  Expected<Plan> plan = makePlan(module.getRegistry(), module.getOp(), options,
                                 outer.nest(options.context), Stage::TIR);
  if (!plan)
    return plan.takeError();
  return outer.within(options.context, [&](const PassContext &context) {
    return module.run(plan->pipeline, context);
  });
}

Error runPipeline(Module &module, StringRef text, const PassContext &inner,
                  const PassContext &outer) {
  Expected<Pipeline> pipeline =
      selectUserPipeline(module.getRegistry(), text, outer.nest(inner));
  if (!pipeline)
    return pipeline.takeError();
  return outer.within(inner, [&](const PassContext &context) {
    return module.run(*pipeline, context);
  });
}

} // namespace rabbet
