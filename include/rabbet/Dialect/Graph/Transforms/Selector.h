#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_SELECTOR_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_SELECTOR_H

#include "rabbet/Dialect/Graph/Transforms/OpName.h"
#include "llvm/Support/GlobPattern.h"

namespace rabbet::graph {

/// An op's name, or a glob on the names or the module scopes of nodes.
class Selector {
public:
  Selector(llvm::StringRef text, mlir::MLIRContext *context);

  llvm::StringRef getText() const { return text; }
  bool matches(mlir::Operation *op) const;

private:
  bool matchesName(llvm::StringRef name) const;

  /// It belongs to the context.
  llvm::StringRef text;
  OpName opName;
  /// Missing if the text is no valid glob. It may still be a node's name.
  std::optional<llvm::GlobPattern> glob;
};

/// Any text as an item of a pass's list option: what is not plain becomes `%`
/// and two hexadecimal digits.
std::string escapeListItem(llvm::StringRef text);
std::string unescapeListItem(llvm::StringRef item);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_SELECTOR_H
