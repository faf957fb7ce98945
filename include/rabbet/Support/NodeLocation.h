// An op's location says which nodes of the user's model it computes.

#ifndef RABBET_SUPPORT_NODELOCATION_H
#define RABBET_SUPPORT_NODELOCATION_H

#include "mlir/IR/Location.h"

namespace rabbet {

/// A node of the source model. The strings belong to the context.
struct SourceNode {
  llvm::StringRef name;
  llvm::StringRef opType;
  /// The module scopes that the exporter recorded, one a line.
  llvm::StringRef scopes;
};

/// Prints as `loc("name"("OpType"))`.
mlir::Location getNodeLocation(mlir::MLIRContext *context,
                               const SourceNode &node);

/// The nodes in a location, fused or not, each once.
llvm::SmallVector<SourceNode> getSourceNodes(mlir::Location location);

/// "node 'name' (OpType)" for the first node; empty if there is none.
std::string describeNode(mlir::Location location);

} // namespace rabbet

#endif // RABBET_SUPPORT_NODELOCATION_H
