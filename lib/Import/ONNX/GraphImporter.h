// Builds the ops of ONNX graphs, and knows what each name stands for.

#ifndef RABBET_IMPORT_ONNX_GRAPHIMPORTER_H
#define RABBET_IMPORT_ONNX_GRAPHIMPORTER_H

#include "Agenda.h"
#include "Attempts.h"
#include "NarrowTypes.h"
#include "Question.h"
#include "Symbols.h"

#include <map>

namespace rabbet::onnx {

/// Reports all unsupported ops in one error.
mlir::LogicalResult checkSupport(const proto::ModelProto &model,
                                 llvm::ArrayRef<proto::NodeProto *> nodes,
                                 mlir::Location location);

/// What all graphs of a model share.
class ModelImporter {
public:
  ModelImporter(const proto::ModelProto &model, int64_t opset,
                const TensorReader &tensors, mlir::OpBuilder &builder);

  /// Reads each tensor once, however often the body of a loop is built. One
  /// of a `narrow` type is refused unless that is given.
  mlir::ElementsAttr read(proto::TensorProto &tensor, EmitError emitError,
                          const NarrowType *narrow = nullptr);

  /// Stops the import up to the nearest node, whose graph then answers.
  void ask(const Question &question);
  /// Lets the import go on, if it was a question that stopped it.
  std::optional<Question> takeQuestion();

  const proto::ModelProto &model;
  const int64_t opset;
  mlir::OpBuilder &builder;
  Symbols symbols;
  Attempts attempts;
  /// How many questions have been answered both ways.
  size_t forks = 0;
  /// Without it, each level of nested loops would double the time.
  std::map<const proto::NodeProto *, std::vector<size_t>> loopChanges;

private:
  const TensorReader &tensors;
  llvm::DenseMap<proto::TensorProto *, mlir::ElementsAttr> tensorsRead;
  std::optional<Question> openQuestion;
};

/// One graph, which sees the names of those around it.
class GraphImporter {
public:
  GraphImporter(ModelImporter &shared, proto::GraphProto &graph,
                const GraphImporter *outer = nullptr);
  /// Goes on with the graph of `outer`, in the form that `answer` gives it.
  GraphImporter(const GraphImporter &outer, const Answer &answer);

  void define(llvm::StringRef name, mlir::Value tensor) {
    values[name].tensor = tensor;
  }
  void define(llvm::StringRef name, const NamedValue &value) {
    values[name] = value;
  }
  /// Empty after an error.
  NamedValue lookUp(llvm::StringRef name);

  /// Builds at the builder's insertion point. Gives the graph's outputs.
  std::optional<NamedValues> importNodes(const NodeOrder &order);

  /// The same for a graph that is an attribute of the node at `location`, and
  /// which runs only if `answer` holds.
  std::optional<NamedValues>
  importSubgraph(proto::GraphProto &subgraph, llvm::ArrayRef<NamedValue> inputs,
                 mlir::Location location, const Answer *answer = nullptr) const;

  /// Imports the node at `position` and moves past it, unless it asks a
  /// question; any number of nodes may then be imported.
  mlir::LogicalResult advance(Agenda &agenda, size_t &position);

  /// Takes over the names and the answers of one of its forms.
  void adopt(GraphImporter &form);

  /// For the rest of this graph.
  void assume(const Answer &answer) { answers.push_back(answer); }
  /// Those of the graphs around too.
  llvm::SmallVector<const Answer *> getAnswers() const;

  bool isSubgraph() const { return &graph != &shared.model.graph(); }

  ModelImporter &shared;
  proto::GraphProto &graph;

private:
  mlir::LogicalResult importNode(proto::NodeProto &source,
                                 const llvm::StringSet<> &neededNames);

  const GraphImporter *outer;
  std::vector<Answer> answers;
  llvm::StringMap<NamedValue> values;
  /// Read on first use, so unused ones cost nothing and cannot fail.
  llvm::StringMap<proto::TensorProto *> initializers;
};

/// The `outputs` of `graph`. Nothing, with an error, if one is a sequence.
std::optional<llvm::SmallVector<mlir::Value>>
expectTensors(const proto::GraphProto &graph,
              const std::optional<NamedValues> &outputs,
              mlir::Location location);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_GRAPHIMPORTER_H
