// Reads a node's inputs and attributes, and checks them. As with `Emitter`, an
// error gives null.

#ifndef RABBET_IMPORT_ONNX_OPS_NODEINPUTS_H
#define RABBET_IMPORT_ONNX_OPS_NODEINPUTS_H

#include "../OpTable.h"

namespace rabbet::onnx {

/// Reports an error unless the input has at least `least` axes.
bool checkRank(Node &node, Emitter &emit, size_t least, size_t index = 0);
/// An input that must have `shape`, which is checked at run time if need be.
mlir::Value getInputOfShape(Node &node, Emitter &emit, size_t index,
                            llvm::ArrayRef<graph::Size> shape);
/// An input of one element, as a scalar.
mlir::Value getScalarInput(Node &node, Emitter &emit, size_t index);
/// An input of one element that decides a size.
std::optional<graph::Size> getSizeInput(Node &node, Emitter &emit,
                                        size_t index);
/// The type that an attribute names, or else `fallback`.
mlir::Type getTypeAttribute(Node &node, Emitter &emit, llvm::StringRef name,
                            mlir::Type fallback);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_NODEINPUTS_H
