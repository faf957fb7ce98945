#include "Offloads.h"

#include "rabbet/Base/Text.h"
#include "rabbet/Dialect/Graph/Transforms/Selector.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Target/Placement.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::Error;

namespace rabbet {

static bool hasTags(ModuleOp module) {
  auto stopAtTag = [](Operation *op) {
    return WalkResult(failure(op->hasAttr(targetTagName)));
  };
  return module && module->walk(stopAtTag).wasInterrupted();
}

Error addPlacementSteps(ModuleOp module, const CompileOptions &options,
                        Pipeline &pipeline) {
  auto find = [&](StringRef pass) {
    return std::ranges::find(pipeline, pass, &PipelineStep::pass);
  };
  auto has = [&](StringRef pass) { return find(pass) != pipeline.end(); };
  PipelineStep partition{.pass = partitionPassName.str()};
  bool canAddSteps =
      !options.passPipeline && has("graph-fuse") && !has(partitionPassName);
  if (options.pins.empty()) {
    // First, since tags would keep equal ops from being merged.
    if (canAddSteps && hasTags(module))
      pipeline.insert(pipeline.begin(), partition);
    return Error::success();
  }

  if (options.passPipeline)
    return makeError("--pass-pipeline runs only its own passes; give "
                     "graph-place its pins there in place of --place");
  if (canAddSteps && has("graph-simplify"))
    pipeline.insert(find("graph-simplify") + 1,
                    {{.pass = placePassName.str()}, partition});
  if (!has(placePassName))
    return makeError("the IR is past the point where ops are placed; leave "
                     "--place out, or start from an earlier one");
  find(placePassName)->options["pins"] =
      llvm::join(llvm::map_to_vector(options.pins, graph::escapeListItem), ",");
  find(placePassName)->essential = find(partitionPassName)->essential = true;
  return Error::success();
}

std::string describeOffloads(const runtime::Description &description,
                             const Targets &targets) {
  const std::vector<runtime::NodeDescription> &nodes = description.nodes;
  std::string text = llvm::formatv("total: {0}\n", nodes.size());
  for (const Target &target : targets) {
    const std::string &name = target.getKind().name;
    text += llvm::formatv(
        "{0}: {1}\n", name,
        std::ranges::count(nodes, name, &runtime::NodeDescription::target));
  }
  text += '\n';
  for (const runtime::NodeDescription &node : nodes)
    text += runtime::escapeControls(runtime::concat(node.target, " <- ",
                                                    node.name, " (", node.op,
                                                    "): ", node.reason)) +
            "\n";
  return text;
}

} // namespace rabbet
