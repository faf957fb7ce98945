// Builds the ops of ONNX graphs, and knows what each name stands for.

#ifndef RABBET_IMPORT_ONNX_GRAPHIMPORTER_H
#define RABBET_IMPORT_ONNX_GRAPHIMPORTER_H

#include "NarrowTypes.h"
#include "Node.h"
#include "NodeOrder.h"
#include "Symbols.h"

#include <map>

namespace rabbet::onnx {

bool isDefaultDomain(llvm::StringRef domain);
std::optional<int64_t> findOpset(const proto::ModelProto &model,
                                 llvm::StringRef domain);

/// Reports all unsupported ops in one error.
mlir::LogicalResult checkSupport(const proto::ModelProto &model,
                                 llvm::ArrayRef<proto::NodeProto *> nodes,
                                 mlir::Location location);

/// What all graphs of a model share.
class ModelImporter {
public:
  ModelImporter(const proto::ModelProto &model, int64_t opset,
                const TensorReader &tensors, mlir::OpBuilder &builder);

  /// Only the first error is reported: the rest follow from it. So code that
  /// meets an error may go on with a default, and is stopped after its node.
  bool sawError() const { return hasFailed; }

  /// Reads each tensor once, however often the body of a loop is built. One
  /// of a `narrow` type is refused unless that is given.
  mlir::ElementsAttr read(proto::TensorProto &tensor, EmitError emitError,
                          const NarrowType *narrow = nullptr);

  const proto::ModelProto &model;
  const int64_t opset;
  mlir::OpBuilder &builder;
  Symbols symbols;
  /// Without it, each level of nested loops would double the time.
  std::map<const proto::NodeProto *, std::vector<size_t>> loopChanges;

private:
  const TensorReader &tensors;
  llvm::DenseMap<proto::TensorProto *, mlir::ElementsAttr> tensorsRead;
  bool hasFailed = false;
  mlir::ScopedDiagnosticHandler errorFilter;
};

/// One graph, which sees the names of those around it.
class GraphImporter {
public:
  GraphImporter(ModelImporter &shared, proto::GraphProto &graph,
                const GraphImporter *outer = nullptr);

  void define(llvm::StringRef name, mlir::Value tensor) {
    values[name].tensor = tensor;
  }

  /// Builds at the builder's insertion point. Gives the graph's outputs.
  std::optional<llvm::SmallVector<mlir::Value>>
  importNodes(const NodeOrder &order);

  /// The same for a graph that is an attribute of the node at `location`.
  std::optional<llvm::SmallVector<mlir::Value>>
  importSubgraph(proto::GraphProto &subgraph, mlir::ValueRange inputs,
                 mlir::Location location) const;

  ModelImporter &shared;

private:
  /// Empty after an error.
  NamedValue lookUp(llvm::StringRef name);
  mlir::LogicalResult importNode(proto::NodeProto &source,
                                 const llvm::StringSet<> &neededNames);

  proto::GraphProto &graph;
  const GraphImporter *outer;
  llvm::StringMap<NamedValue> values;
  /// Read on first use, so unused ones cost nothing and cannot fail.
  llvm::StringMap<proto::TensorProto *> initializers;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_GRAPHIMPORTER_H
