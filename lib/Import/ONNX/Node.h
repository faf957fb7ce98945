#ifndef RABBET_IMPORT_ONNX_NODE_H
#define RABBET_IMPORT_ONNX_NODE_H

#include "Tensors.h"
#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"
#include "llvm/ADT/StringSet.h"

namespace rabbet::onnx {

namespace proto {
class AttributeProto;
class GraphProto;
class NodeProto;
} // namespace proto

class GraphImporter;
class Symbols;
struct Sequence;

/// An unnamed node takes its first output's name.
llvm::StringRef getName(const proto::NodeProto &node);
mlir::Location getLocation(const proto::NodeProto &node,
                           mlir::MLIRContext *context);

using Integers = llvm::SmallVector<int64_t>;

/// What a name stands for: one of the two, or nothing if it is left out.
struct NamedValue {
  mlir::Value tensor = {};
  std::shared_ptr<const Sequence> sequence = {};
};
using NamedValues = llvm::SmallVector<NamedValue>;

/// A node as its op's importer sees it. An attribute of the wrong type reports
/// an error and reads as absent: the import fails once the importer returns.
class Node {
public:
  Node(proto::NodeProto &node, GraphImporter &owner, mlir::Location location,
       llvm::ArrayRef<NamedValue> inputs, const llvm::StringSet<> &neededNames);
  Node(const Node &) = delete;

  int64_t getOpset() const { return opset; }
  llvm::StringRef getName() const { return onnx::getName(node); }
  mlir::Location getLoc() const { return location; }
  const proto::NodeProto &getSource() const { return node; }
  /// The importer of the graph that has the node.
  GraphImporter &getOwner() const { return owner; }

  llvm::ArrayRef<NamedValue> getNamedInputs() const { return namedInputs; }
  llvm::ArrayRef<mlir::Value> getInputs() const { return inputs; }
  /// Null if the input is left out, or is a sequence.
  mlir::Value input(size_t index) const {
    return index < inputs.size() ? inputs[index] : mlir::Value();
  }
  /// Null unless the input is a sequence.
  const Sequence *sequence(size_t index) const;
  bool hasInput(size_t index) const { return input(index) || sequence(index); }
  /// Lets another op's importer run on `other`. Gives the inputs until now.
  llvm::ArrayRef<mlir::Value>
  exchangeInputs(llvm::ArrayRef<mlir::Value> other) {
    return std::exchange(inputs, other);
  }
  /// "'name'", for messages.
  std::string quoteInput(size_t index) const;

  size_t getNumOutputs() const { return outputs.size(); }
  /// Whether the node names that output, even if nothing reads it.
  bool hasOutput(size_t index) const;
  bool isOutputUsed(size_t index) const;
  mlir::Value getOutput(size_t index) const { return outputs[index].tensor; }
  const NamedValue &getNamedOutput(size_t index) const {
    return outputs[index];
  }
  /// These do nothing if the node lacks that output.
  void setOutput(size_t index, mlir::Value value);
  void setNamedOutput(size_t index, const NamedValue &value);

  bool hasAttribute(llvm::StringRef name) const;
  std::optional<int64_t> getInt(llvm::StringRef name);
  std::optional<float> getFloat(llvm::StringRef name);
  std::optional<Integers> getInts(llvm::StringRef name);
  std::optional<llvm::SmallVector<float>> getFloats(llvm::StringRef name);
  std::optional<llvm::StringRef> getString(llvm::StringRef name);
  std::optional<llvm::SmallVector<llvm::StringRef>>
  getStrings(llvm::StringRef name);
  /// Null, with an error, if absent.
  proto::GraphProto *getGraph(llvm::StringRef name);
  /// Moves the data out of the node; null if absent.
  mlir::ElementsAttr takeTensor(llvm::StringRef name);
  bool getFlag(llvm::StringRef name, bool fallback = false) {
    return getInt(name).value_or(fallback) != 0;
  }
  /// A string attribute that is one of `choices`; the first is its default.
  llvm::StringRef getChoice(llvm::StringRef name,
                            llvm::ArrayRef<llvm::StringRef> choices);
  /// Accepts attributes that cannot change the result.
  void ignore(llvm::ArrayRef<llvm::StringRef> names);
  /// Refuses any attribute that was not asked for, since it might matter.
  mlir::LogicalResult checkAllAttributesRead() const;

  Symbols &getSymbols() const;
  /// A short form of a size that has been worked out from data.
  graph::Size abbreviate(const graph::Size &size) const;
  /// Whether `readSizes` has met data.
  bool hasReadData() const { return readData; }
  /// Adds a condition for each run to check. False, with an error, if it can
  /// never hold.
  bool require(const graph::SizeCondition &condition) const;
  /// For `Loop::changes`.
  std::vector<size_t> &getLoopChanges() const;

  // The rest give nothing after an error.

  /// Builds a graph of the node's on `arguments`, and gives its outputs.
  std::optional<llvm::SmallVector<mlir::Value>>
  importGraph(proto::GraphProto &subgraph, mlir::ValueRange arguments) const;

  /// The elements of a tensor that decides a shape. Integers that only a run
  /// can tell become new symbols, and may be negative.
  std::optional<graph::Shape> readSizes(mlir::Value tensor) const;
  /// The same for an input.
  std::optional<graph::Shape> getSizesInput(size_t index) const;
  /// The elements of an input that decides a rank or an axis.
  std::optional<Integers> getIntsInput(size_t index) const;
  /// A list that was the attribute `name` before opset `since`, and is an input
  /// from then on. Empty if absent.
  std::optional<Integers> getIntsOperand(llvm::StringRef name, size_t index,
                                         int64_t since);
  /// The same, where symbolic elements will do.
  std::optional<graph::Shape> getSizesOperand(llvm::StringRef name,
                                              size_t index, int64_t since);

  /// Counts a negative axis from the end.
  std::optional<int64_t> resolveAxis(int64_t axis, size_t rank) const;
  /// Keeps their order, and refuses repeats.
  std::optional<Integers> resolveAxes(llvm::ArrayRef<int64_t> axes,
                                      size_t rank) const;

private:
  proto::AttributeProto *findAttribute(llvm::StringRef name, int type);
  std::optional<graph::Shape> readSizes(mlir::Value tensor,
                                        const llvm::Twine &what) const;

  proto::NodeProto &node;
  GraphImporter &owner;
  int64_t opset;
  mlir::Location location;
  llvm::ArrayRef<NamedValue> namedInputs;
  llvm::SmallVector<mlir::Value> tensorInputs;
  llvm::ArrayRef<mlir::Value> inputs;
  llvm::SmallVector<NamedValue, 1> outputs;
  const llvm::StringSet<> &neededNames;
  mutable bool readData = false;
  llvm::StringSet<> attributesRead;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_NODE_H
