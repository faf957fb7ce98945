// What can be learnt of an ONNX file without parsing it, and the limits on it.

#ifndef RABBET_IMPORT_ONNX_MODELSCAN_H
#define RABBET_IMPORT_ONNX_MODELSCAN_H

#include "llvm/ADT/StringRef.h"

#include <set>
#include <string>
#include <vector>

namespace rabbet::onnx {

/// In all graphs and functions together. The largest exports of language
/// models have some tens of thousands.
inline constexpr size_t maxNodes = 1'000'000;

/// How many graphs may enclose a subgraph.
inline constexpr size_t maxNesting = 64;

struct ModelScan {
  /// Scanning stops once either is over its limit.
  size_t nodes = 0;
  size_t nesting = 0;

  /// The locations of external data, as the model writes them.
  std::set<llvm::StringRef> externalFiles;
};

/// It skips over weights, and allocates nothing for a node. Of a malformed
/// model it sees the start.
ModelScan scanModel(llvm::StringRef bytes);

/// The real paths of the external data that the model at `path` may read.
std::vector<std::string> listExternalFiles(llvm::StringRef path);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_MODELSCAN_H
