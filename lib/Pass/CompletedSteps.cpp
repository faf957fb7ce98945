#include "rabbet/Pass/CompletedSteps.h"

using namespace mlir;

namespace rabbet {

std::string getStepId(const PipelineStep &step) {
  if (step.pass != "graph-convert-layout" &&
      step.pass != "graph-mixed-precision")
    return step.pass;
  PassOptions options = step.options;
  if (options["pin"] == "true" || options["pin"] == "1")
    return step.pass + "@user";
  const std::string &target = options["target"];
  return target.empty() ? step.pass : step.pass + "@" + target;
}

void startRecordingSteps(ModuleOp module) {
  module->setAttr(completedStepsAttrName, Builder(module).getArrayAttr({}));
}

void recordCompletedStep(ModuleOp module, const PipelineStep &step) {
  if (!module->hasAttr(completedStepsAttrName))
    return;
  SmallVector<StringRef> ids = getCompletedSteps(module);
  std::string id = getStepId(step);
  ids.push_back(id);
  module->setAttr(completedStepsAttrName, Builder(module).getStrArrayAttr(ids));
}

SmallVector<StringRef> getCompletedSteps(ModuleOp module) {
  SmallVector<StringRef> ids;
  if (auto list = module->getAttrOfType<ArrayAttr>(completedStepsAttrName))
    for (Attribute entry : list)
      if (auto id = dyn_cast<StringAttr>(entry))
        ids.push_back(id.getValue());
  return ids;
}

} // namespace rabbet
