#ifndef RABBET_IMPORT_ONNX_NODE_H
#define RABBET_IMPORT_ONNX_NODE_H

#include "Tensors.h"
#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"
#include "llvm/ADT/StringSet.h"

namespace rabbet::onnx {

namespace proto {
class AttributeProto;
class NodeProto;
} // namespace proto

/// An unnamed node takes its first output's name.
llvm::StringRef getName(const proto::NodeProto &node);
mlir::Location getLocation(const proto::NodeProto &node,
                           mlir::MLIRContext *context);

using Integers = llvm::SmallVector<int64_t>;

/// A node as its op's importer sees it. An attribute of the wrong type reports
/// an error and reads as absent: the import fails once the importer returns.
class Node {
public:
  Node(proto::NodeProto &node, int64_t opset, mlir::Location location,
       llvm::ArrayRef<mlir::Value> inputs, const TensorReader &tensors);

  int64_t getOpset() const { return opset; }

  llvm::ArrayRef<mlir::Value> getInputs() const { return inputs; }
  /// Null if the input is left out.
  mlir::Value input(size_t index) const {
    return index < inputs.size() ? inputs[index] : mlir::Value();
  }
  /// "'name'", for messages.
  std::string quoteInput(size_t index) const;

  size_t getNumOutputs() const { return outputs.size(); }
  mlir::Value getOutput(size_t index) const { return outputs[index]; }
  /// Does nothing if the node lacks that output.
  void setOutput(size_t index, mlir::Value value);

  std::optional<int64_t> getInt(llvm::StringRef name);
  std::optional<float> getFloat(llvm::StringRef name);
  std::optional<Integers> getInts(llvm::StringRef name);
  std::optional<llvm::SmallVector<float>> getFloats(llvm::StringRef name);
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

  // The rest give nothing after an error.

  /// The elements of an input that decides a shape.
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

  proto::NodeProto &node;
  int64_t opset;
  mlir::Location location;
  llvm::ArrayRef<mlir::Value> inputs;
  llvm::SmallVector<mlir::Value> outputs;
  const TensorReader &tensors;
  llvm::StringSet<> attributesRead;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_NODE_H
