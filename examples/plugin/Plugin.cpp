// A plugin with one of each: a pass, an addition to a built-in target's hook, a
// kind of target, and an instrument. docs/pipelines.md shows how to use it.

#include "rabbet/Compiler/Plugin.h"
#include "mlir/Pass/Pass.h"
#include "rabbet/Support/Weights.h"
#include "rabbet/Target/Target.h"

using namespace mlir;
using namespace rabbet;

namespace {

struct LimitTensors : PassWrapper<LimitTensors, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LimitTensors)

  LimitTensors() = default;
  LimitTensors(const LimitTensors &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "example-limit-tensors"; }
  StringRef getDescription() const override {
    return "Refuses a model that has too large a tensor";
  }

  void runOnOperation() override {
    WalkResult result = getOperation().walk([&](Operation *op) {
      for (Type type : op->getResultTypes()) {
        auto tensor = dyn_cast<RankedTensorType>(type);
        if (!tensor || !tensor.hasStaticShape())
          continue;
        int64_t bytes =
            tensor.getNumElements() * getElementBytes(tensor.getElementType());
        if (bytes <= maxBytes)
          continue;
        // The op's location makes the message name the ONNX node.
        op->emitError() << "its result takes " << bytes
                        << " bytes, but the limit is " << maxBytes.getValue();
        return WalkResult::interrupt();
      }
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }

  Option<int64_t> maxBytes{*this, "max-bytes", llvm::cl::init(1 << 30)};
};

/// A host that generates code as `llvm` does, for a board with little memory.
TargetKind getBoardKind(TargetKind llvmKind) {
  TargetKind board = std::move(llvmKind);
  board.name = "board";
  board.summary = "A CPU with little memory";
  board.options.push_back(
      {"memory-kib", int64_t{256}, "the size of the largest tensor"});
  board.hooks.emplace(
      Hook::Graph, [](const Target &target, Pipeline &pipeline) {
        constexpr int64_t kib = 1024;
        int64_t bytes = std::clamp<int64_t>(target.get<int64_t>("memory-kib"),
                                            0, INT64_MAX / kib) *
                        kib;
        pipeline.push_back({.pass = "example-limit-tensors",
                            .options = {{"max-bytes", std::to_string(bytes)}}});
      });
  return board;
}

class Trace : public Instrument {
public:
  explicit Trace(TextSink print) : print(std::move(print)) {}

  llvm::Error beforePass(const PassRun &run) override {
    print("trace: " + std::string(2 * run.depth, ' ') + run.name.str() + "\n");
    return llvm::Error::success();
  }

private:
  TextSink print;
};

llvm::Error addToRabbet(Registry &registry) {
  if (llvm::Error error = registry.passes.addPass(
          [] { return std::make_unique<LimitTensors>(); }))
    return error;

  llvm::Expected<const TargetKind *> llvmKind = registry.targets.get("llvm");
  if (!llvmKind)
    return llvmKind.takeError();
  if (llvm::Error error = registry.targets.add(getBoardKind(**llvmKind)))
    return error;

  if (llvm::Error error = registry.targets.addHook(
          "llvm", Hook::Graph, [](const Target &, Pipeline &pipeline) {
            pipeline.push_back({.pass = "example-limit-tensors"});
          }))
    return error;

  return registry.addInstrument("trace", [](TextSink print) {
    return std::make_shared<Trace>(std::move(print));
  });
}

} // namespace

RABBET_PLUGIN(addToRabbet)
