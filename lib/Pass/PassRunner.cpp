#include "rabbet/Pass/PassRunner.h"

#include "StepPass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "rabbet/Pass/CompletedSteps.h"
#include "rabbet/Pass/IRVersion.h"
#include "rabbet/Pass/PassTable.h"
#include "rabbet/Support/Cancellation.h"
#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using llvm::Error;

namespace rabbet {
namespace {

/// Calls the instruments, and records the completed steps. MLIR's
/// instrumentation tells when passes start and end, and its actions let one be
/// skipped.
class Dispatcher : public PassInstrumentation {
public:
  Dispatcher(MLIRContext &ir, const Pipeline &pipeline,
             const PassContext &context, std::function<void(Error)> onError)
      : ir(ir), pipeline(pipeline), instruments(context.instruments),
        onError(std::move(onError)),
        wasMultithreaded(ir.isMultithreadingEnabled()) {
    required.insert_range(context.requiredPasses);
    for (const PipelineStep &step : pipeline)
      if (step.essential)
        required.insert(step.pass);
    if (instruments.empty())
      return;
    ir.disableMultithreading();
    ir.registerActionHandler(
        [this](function_ref<void()> run, const tracing::Action &action) {
          if (!isa<PassExecutionAction>(action) || !frames.back().skipped)
            run();
        });
  }

  ~Dispatcher() override {
    if (instruments.empty())
      return;
    ir.registerActionHandler(nullptr);
    ir.enableMultithreading(wasMultithreaded);
  }

  void runBeforePass(Pass *pass, Operation *op) override {
    if (failed(checkNotCancelled(UnknownLoc::get(&ir))))
      signalPassFailure(pass);
    if (!tracks(op))
      return;
    // MLIR's driver loads the IR for rabbet-opt, and offers no earlier hook.
    if (auto module = dyn_cast<ModuleOp>(op); module && frames.empty())
      stopped |= failed(upgradeModule(module));
    Frame frame = makeFrame(pass, op);
    if (frame.visible && !stopped) {
      frame.skipped = !shouldRun(frame.run);
      if (!frame.skipped)
        notify(&Instrument::beforePass, frame.run);
    }
    frames.push_back(frame);
    if (stopped) {
      frames.back().skipped = true;
      signalPassFailure(pass);
    }
  }

  void runAfterPass(Pass *pass, Operation *op) override {
    if (!tracks(op))
      return;
    Frame frame = frames.pop_back_val();
    if (frame.visible && frames.empty())
      endStep(frame);
    if (frame.visible && !frame.skipped)
      notify(&Instrument::afterPass, frame.run);
  }

  void runAfterPassFailed(Pass *pass, Operation *op) override {
    if (!tracks(op))
      return;
    Frame frame = frames.pop_back_val();
    if (frame.visible && !frame.skipped)
      notify(&Instrument::passFailed, frame.run);
  }

private:
  struct Frame {
    PassRun run;
    /// Neither one of MLIR's adaptors nor the inside of a `StepPass`.
    bool visible = false;
    bool skipped = false;
  };

  /// Without instruments, passes on inner ops may be on other threads.
  bool tracks(Operation *op) const {
    return !instruments.empty() || !op->getParentOp();
  }

  Frame makeFrame(Pass *pass, Operation *op) const {
    unsigned depth = llvm::count_if(frames, [](Frame f) { return f.visible; });
    Frame frame{{pass->getArgument(), op, depth, pass}};
    auto parent = llvm::find_if(llvm::reverse(frames), [](const Frame &outer) {
      return !outer.run.name.empty();
    });
    frame.visible =
        !frame.run.name.empty() &&
        (parent == frames.rend() || !isa<StepPass>(parent->run.pass));
    return frame;
  }

  bool shouldRun(const PassRun &run) {
    if (required.contains(run.name))
      return true;
    bool all = true;
    for (const auto &instrument : instruments) {
      bool answer = false;
      if (stopOn(instrument->shouldRun(run).moveInto(answer)))
        return false;
      all &= answer;
    }
    return all;
  }

  void notify(Error (Instrument::*callback)(const PassRun &),
              const PassRun &run) {
    for (const auto &instrument : instruments)
      if (stopOn((*instrument.*callback)(run)))
        return;
  }

  bool stopOn(Error error) {
    if (!error)
      return false;
    stopped = true;
    onError(std::move(error));
    return true;
  }

  void endStep(const Frame &frame) {
    const PassRun &run = frame.run;
    // A reproducer's pass is not in the pipeline.
    PipelineStep step{run.name.str()};
    if (!pipeline.empty() && pipeline.front().pass == run.name) {
      step = pipeline.front();
      pipeline.erase(pipeline.begin());
    }
    if (auto module = dyn_cast<ModuleOp>(run.op); module && !frame.skipped)
      recordCompletedStep(module, step);
  }

  MLIRContext &ir;
  /// The steps that have not ended yet.
  Pipeline pipeline;
  std::vector<std::shared_ptr<Instrument>> instruments;
  std::function<void(Error)> onError;
  bool wasMultithreaded;
  llvm::StringSet<> required;
  SmallVector<Frame> frames;
  bool stopped = false;
};

/// MLIR would run a pass on no op at all if its anchor were misspelt.
Error checkAnchor(StringRef anchor, MLIRContext &ir) {
  ir.getOrLoadDialect(anchor.split('.').first);
  if (anchor == OpPassManager::getAnyOpAnchorName() ||
      OperationName(anchor, &ir).hasTrait<OpTrait::IsIsolatedFromAbove>())
    return Error::success();
  ir.loadAllAvailableDialects();
  std::vector<std::string> anchors;
  for (RegisteredOperationName op : ir.getRegisteredOperations())
    if (op.hasTrait<OpTrait::IsIsolatedFromAbove>())
      anchors.push_back(op.getStringRef().str());
  return makeUnknownNameError("op to run passes on", anchor, anchors);
}

} // namespace

Instrument::~Instrument() = default;

std::string PassRun::getPipelineText() const {
  if (auto *step = dyn_cast<StepPass>(pass))
    return printPipeline({step->getStep()});
  std::string text;
  llvm::raw_string_ostream os(text);
  pass->printAsTextualPipeline(os);
  return (op->getName().getStringRef() + "(" + text + ")").str();
}

Error configurePassManager(PassManager &manager, const Pipeline &pipeline,
                           const PassTable &passes, const PassContext &context,
                           std::function<void(Error)> onError) {
  MLIRContext &ir = *manager.getContext();
  for (const PipelineStep &step : pipeline)
    for (const std::string &anchor : step.anchors)
      if (Error error = checkAnchor(anchor, ir))
        return error;
  if (Error error = passes.populate(manager, pipeline))
    return error;
  manager.addInstrumentation(
      std::make_unique<Dispatcher>(ir, pipeline, context, std::move(onError)));
  return Error::success();
}

} // namespace rabbet
