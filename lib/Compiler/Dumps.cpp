#include "Dumps.h"

#include "rabbet/Base/Text.h"
#include "rabbet/Support/Errors.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::Error;

namespace rabbet {

/// "graph" is what the first of these gets, and "tir" what the second gives.
static constexpr StringRef graphPass = "graph-to-tir";
static constexpr StringRef tirPass = "tir-plan-memory";

/// How many nodes each target has, and then a line for each node.
static std::string describeOffloads(const runtime::Description &description,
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

Error Dumper::check(const Pipeline &pipeline) const {
  std::vector<std::string> known = {"graph", "tir"};
  for (const Target &target : targets)
    llvm::append_range(known,
                       llvm::make_first_range(target.getKind().listings));
  for (const std::string &format : formats) {
    if (!llvm::is_contained(known, format))
      return makeUnknownNameError("--dump-code format", format, known);
    StringRef pass = format == "graph" ? graphPass
                     : format == "tir" ? tirPass
                                       : StringRef();
    if (!pass.empty() &&
        std::ranges::count(pipeline, pass, &PipelineStep::pass) == 0)
      return makeError("cannot dump '" + format +
                       "': this compile does not run " + pass);
  }
  return Error::success();
}

Error Dumper::beforePass(const PassRun &run) {
  return dumpIf(graphPass, "graph", run);
}

Error Dumper::afterPass(const PassRun &run) {
  return dumpIf(tirPass, "tir", run);
}

Error Dumper::finish(CompiledModel &model) {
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
  if (wantsOffloads)
    texts["offloads"] = describeOffloads(model.getDescription(), targets);
  model.dumps = std::move(texts);
  return Error::success();
}

Error Dumper::dumpIf(StringRef pass, const char *format, const PassRun &run) {
  if (run.depth == 0 && run.name == pass &&
      llvm::is_contained(formats, format)) {
    llvm::raw_string_ostream os(texts[format]);
    printIR(run.op, os, IRFormat::Outline);
  }
  return Error::success();
}

} // namespace rabbet
