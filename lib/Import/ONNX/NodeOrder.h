#ifndef RABBET_IMPORT_ONNX_NODEORDER_H
#define RABBET_IMPORT_ONNX_NODEORDER_H

#include "mlir/IR/Location.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"
#include "llvm/ADT/StringSet.h"

namespace rabbet::onnx {

/// The part of a graph that its outputs need.
struct NodeOrder {
  /// Each after those that it reads, and otherwise in the file's order.
  std::vector<proto::NodeProto *> nodes;
  /// The tensors that these nodes read, and the graph's outputs.
  llvm::StringSet<> neededNames;
};

/// The inputs of `node`, and what its graphs take from outside.
llvm::SmallVector<llvm::StringRef> findReads(const proto::NodeProto &node);

/// A nested graph may read names that it does not define.
enum class Nested : bool { No, Yes };

/// Refuses a name that is defined twice or never, and cycles.
mlir::FailureOr<NodeOrder> orderNodes(proto::GraphProto &graph,
                                      mlir::Location location,
                                      Nested nested = Nested::No);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_NODEORDER_H
