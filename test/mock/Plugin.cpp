// The targets `mock` and `spare` take whichever ops a test names. They compile
// a region with Rabbet itself, so any difference in results is the fault of
// partitioning.

#include "rabbet/Compiler/Plugin.h"
#include "rabbet/Compiler/Compile.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/MixedPrecision.h"

using namespace mlir;
using namespace rabbet;

static bool isListed(Operation *op, const Target &target, const char *option) {
  return llvm::is_contained(target.get<StringList>(option),
                            op->getName().stripDialect());
}

static llvm::Error checkSupport(Operation *op, const Target &target) {
  if (isListed(op, target, "ops"))
    return llvm::Error::success();
  return makeError("it has no " + op->getName().stripDialect());
}

static OpList matchEpilogue(Operation *first, const Target &target,
                            CompositePattern::IsFree isFree) {
  if (first->getName().stripDialect() != "conv" ||
      !isListed(first, target, "ops"))
    return {};
  OpList ops = {first};
  while (ops.back()->hasOneUse()) {
    Operation *user = *ops.back()->user_begin();
    if (!isFree(user) || !isListed(user, target, "epilogue"))
      break;
    ops.push_back(user);
  }
  return ops.size() > 1 ? ops : OpList();
}

static llvm::Expected<std::string> compileText(StringRef text) {
  llvm::Expected<Module> module = Module::parse(Registry::create(), text);
  if (!module)
    return module.takeError();
  llvm::Expected<CompiledModel> model =
      compile(std::move(*module), {.context = {.optLevel = 0}});
  return model ? model->serialize() : model.takeError();
}

static FailureOr<std::string> compileRegion(func::FuncOp region,
                                            const Target &) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(region.getLoc());
  func::FuncOp model = region.clone();
  module->push_back(model);
  model.setName("main");
  model.setPublic();
  model->removeAttr(tir::targetAttrName);
  std::string text;
  llvm::raw_string_ostream os(text);
  module->print(os);
  llvm::Expected<std::string> artifact = compileText(text);
  if (!artifact)
    return region.emitError(toString(artifact.takeError()));
  return std::move(*artifact);
}

static llvm::Error addToRabbet(Registry &registry) {
  for (const char *name : {"mock", "spare"}) {
    TargetKind kind{
        .name = name,
        .summary = "A library for tests",
        .role = TargetRole::Library,
        .options = {{"ops", StringList{"conv", "matmul", "add", "relu"},
                     "the ops that it takes alone"},
                    {"epilogue", StringList(),
                     "the ops that it takes together with a convolution"}},
        .codegen = Codegen{.patterns = {{"conv-epilogue", matchEpilogue}},
                           .checkSupport = checkSupport,
                           .runtimeModule = {"mock", "build Rabbet's tests"},
                           .compile = compileRegion}};
    addMixedPrecision(kind);
    if (llvm::Error error = registry.targets.add(std::move(kind)))
      return error;
  }
  return llvm::Error::success();
}

RABBET_PLUGIN(addToRabbet)
