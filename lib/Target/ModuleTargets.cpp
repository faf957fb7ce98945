#include "rabbet/Target/ModuleTargets.h"

#include "mlir/Pass/Pass.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/TargetParser.h"

using namespace mlir;
using llvm::Error;

namespace rabbet {
namespace {

Attribute getOptionAttr(const OptionValue &value, Builder &builder) {
  if (auto *flag = std::get_if<bool>(&value))
    return builder.getBoolAttr(*flag);
  if (auto *number = std::get_if<int64_t>(&value))
    return builder.getI64IntegerAttr(*number);
  return builder.getStringAttr(printOptionValue(value));
}

std::optional<std::string> getOptionText(Attribute value) {
  if (auto flag = dyn_cast<BoolAttr>(value))
    return printOptionValue(flag.getValue());
  if (auto number = dyn_cast<IntegerAttr>(value))
    return llvm::toString(number.getValue(), 10, /*Signed=*/true);
  if (auto text = dyn_cast<StringAttr>(value))
    return text.str();
  return std::nullopt;
}

class SetTargets : public PassWrapper<SetTargets, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SetTargets)

  explicit SetTargets(const TargetRegistry &registry) : registry(registry) {}
  SetTargets(const SetTargets &other)
      : PassWrapper(other), registry(other.registry) {}

  StringRef getArgument() const override { return setTargetsPassName; }
  StringRef getDescription() const override {
    return "Records the targets in the module, with every option resolved";
  }
  void getDependentDialects(DialectRegistry &dialects) const override {
    dialects.insert<tir::TIRDialect>();
  }

  void runOnOperation() override {
    if (Error error = setTargets(getOperation())) {
      emitError(UnknownLoc::get(&getContext()), toString(std::move(error)));
      signalPassFailure();
    }
  }

private:
  Error setTargets(ModuleOp module) {
    Targets wanted, present;
    if (Error error = parseTargets(text, registry).moveInto(wanted))
      return error;
    if (Error error = getModuleTargets(module, registry).moveInto(present))
      return error;
    if (!present.empty() && printTargets(present) != printTargets(wanted))
      return makeError("the module was made for the target '" +
                       printTargets(present) + "', not for '" +
                       printTargets(wanted) + "'");
    module->setAttr(tir::targetsAttrName,
                    getTargetsAttr(wanted, &getContext()));
    return Error::success();
  }

  const TargetRegistry &registry;
  Option<std::string> text{
      *this, "targets",
      llvm::cl::desc("As for --target; by default this machine")};
};

} // namespace

ArrayAttr getTargetsAttr(const Targets &targets, MLIRContext *context) {
  context->loadDialect<tir::TIRDialect>();
  Builder builder(context);
  SmallVector<Attribute> attributes;
  for (const Target &target : targets) {
    NamedAttrList options;
    for (const TargetOption &option : target.getKind().options)
      if (const OptionValue &value = target.getValues().at(option.name);
          option.isShownAtDefault || value != option.defaultValue)
        options.set(option.name, getOptionAttr(value, builder));
    attributes.push_back(tir::TargetAttr::get(context, target.getKind().name,
                                              options.getDictionary(context)));
  }
  return builder.getArrayAttr(attributes);
}

llvm::Expected<Targets> getModuleTargets(ModuleOp module,
                                         const TargetRegistry &registry) {
  Attribute attribute = module->getAttr(tir::targetsAttrName);
  if (!attribute)
    return Targets();
  auto array = dyn_cast<ArrayAttr>(attribute);
  if (!array || !llvm::all_of(array, llvm::IsaPred<tir::TargetAttr>))
    return makeError("'" + tir::targetsAttrName +
                     "' is not an array of targets");

  StringList kinds;
  std::vector<TargetOverride> options;
  for (auto target : array.getAsRange<tir::TargetAttr>()) {
    kinds.push_back(target.getKind().str());
    for (NamedAttribute option : target.getOptions()) {
      std::optional<std::string> text = getOptionText(option.getValue());
      if (!text)
        return makeError("the target option '" + option.getName().strref() +
                         "' is not a boolean, an integer or a string");
      options.push_back({kinds.back(), option.getName().str(), *text});
    }
  }
  llvm::Expected<Targets> targets =
      parseTargets(llvm::join(kinds, ", "), registry, options);
  if (!targets)
    return prefixError("in the module's targets", targets.takeError());
  return targets;
}

std::unique_ptr<Pass> createSetTargetsPass(const TargetRegistry &registry) {
  return std::make_unique<SetTargets>(registry);
}

PipelineStep getSetTargetsStep(const Targets &targets) {
  return {.pass = setTargetsPassName.str(),
          .options = {{"targets", printTargets(targets)}},
          .essential = true};
}

} // namespace rabbet
