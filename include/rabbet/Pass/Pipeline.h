// A list of passes by name, before it becomes a pass manager.

#ifndef RABBET_PASS_PIPELINE_H
#define RABBET_PASS_PIPELINE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <string>
#include <vector>

namespace rabbet {

inline constexpr int maxOptLevel = 3;

/// The values of a pass's options, as text.
using PassOptions = std::map<std::string, std::string>;

struct PipelineStep {
  /// "graph-simplify"
  std::string pass;

  PassOptions options = {};

  /// The op that it runs on, from the outside in: {"tir.kernel"}. If empty, the
  /// op that the pass declares, or else the module.
  std::vector<std::string> anchors = {};

  /// The lowest optimisation level that runs it. What the user asked for is 0.
  int level = 0;

  /// Lowering needs it, so nothing can turn it off.
  bool essential = false;
};

using Pipeline = std::vector<PipelineStep>;

/// "a=1 b={two words}"
std::string printPassOptions(const PassOptions &options);
llvm::Expected<PassOptions> parsePassOptions(llvm::StringRef text);

/// In MLIR's syntax: "builtin.module(a{x=1},tir.kernel(b))".
std::string printPipeline(const Pipeline &pipeline);

/// The `builtin.module(...)` around the text may be left out. Names are not
/// looked up.
llvm::Expected<Pipeline> parsePipeline(llvm::StringRef text);

} // namespace rabbet

#endif // RABBET_PASS_PIPELINE_H
