// Reads and checks the operands of ops that have many. After an error, these
// give null or a harmless default; the import fails when the importer returns.

#ifndef RABBET_IMPORT_ONNX_OPS_OPERANDS_H
#define RABBET_IMPORT_ONNX_OPS_OPERANDS_H

#include "NodeInputs.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

namespace rabbet::onnx {

/// The shape of an input that must be there, with an axis for each of `axes`.
std::optional<graph::Shape> getShapeOf(Node &node, Emitter &emit, size_t index,
                                       llvm::ArrayRef<llvm::StringRef> axes);

/// `getInputOfShape`, or null if the input is left out.
mlir::Value getOptionalInput(Node &node, Emitter &emit, size_t index,
                             llvm::ArrayRef<graph::Size> shape);

/// Reports an error unless both inputs or neither are given.
bool checkTogether(Node &node, Emitter &emit, size_t first, size_t second);

/// Refuses the input, which the op's definition calls `name`, if it is given.
void refuseInput(Node &node, Emitter &emit, size_t index, llvm::StringRef name);

/// Refuses any other value for the attribute. Tools write defaults out.
void requireValue(Node &node, Emitter &emit, llvm::StringRef name,
                  int64_t value);

/// An attribute that is positive and fits int32. Without `fallback`, it must be
/// there.
int64_t getCount(Node &node, Emitter &emit, llvm::StringRef name,
                 std::optional<int64_t> fallback = std::nullopt);

/// Integers as int32. One below 0 or above `most` is an error at run time.
mlir::Value checkRange(Emitter &emit, mlir::Value values,
                       const graph::Size &most);

/// `Emitter::iota` as int32, of which a vector holds twice as many.
mlir::Value getPositions(Emitter &emit, const graph::Size &count, size_t axis,
                         size_t rank);

/// `x`, plus `bias` if that is not null.
mlir::Value addBias(Emitter &emit, mlir::Value x, mlir::Value bias);

mlir::Value bitcast(Emitter &emit, mlir::Value x, mlir::Type elementType);

/// Imports the node as if it were an `opType` with these inputs.
mlir::Value importAs(llvm::StringRef opType, Node &node, Emitter &emit,
                     llvm::ArrayRef<mlir::Value> inputs);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_OPERANDS_H
