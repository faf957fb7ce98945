#ifndef RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_LAYOUTREQUEST_H
#define RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_LAYOUTREQUEST_H

#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/OpName.h"
#include "llvm/Support/Error.h"

namespace rabbet::graph {

/// The layouts that some ops are asked to take.
class LayoutRequest {
public:
  /// One request for each of `ops`, or one for all ops if there are none.
  /// `layouts` holds one `DATA[:KERNEL]` for all, or one for each.
  static llvm::Expected<std::vector<LayoutRequest>>
  parse(llvm::ArrayRef<std::string> layouts, llvm::ArrayRef<std::string> ops);

  bool matches(NamedLayoutOpInterface op) const;

  /// What an op that matches becomes.
  OpLayouts getLayoutsOf(NamedLayoutOpInterface op) const;

  /// Why a request for named ops that matched none did nothing; else empty.
  std::string explainMiss() const;

private:
  /// Null for all ops.
  const OpName *opName = nullptr;
  /// Of three spatial axes; ops with fewer leave out the first.
  Layout data;
  std::optional<Layout> kernel;
};

} // namespace rabbet::graph

#endif // RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_LAYOUTREQUEST_H
