// The element types of at most 8 bits that only quantisation uses. `graph` has
// none of them: their values are held in a wider type, and marked, so that only
// ops that know of this get them.

#ifndef RABBET_IMPORT_ONNX_NARROWTYPES_H
#define RABBET_IMPORT_ONNX_NARROWTYPES_H

#include "Tensors.h"
#include "mlir/IR/Builders.h"

namespace rabbet::onnx {

struct NarrowType {
  /// A `TensorProto::DataType`.
  int code;
  llvm::StringLiteral name;
  unsigned bits;
  /// Of an integer.
  bool isSigned;
  /// Absent for an integer.
  std::optional<llvm::APFloat::Semantics> format = std::nullopt;

  /// A type that holds every value exactly.
  mlir::Type getStorage(mlir::Builder &builder) const;
};

/// Null for any other `TensorProto::DataType`.
const NarrowType *findNarrowType(int64_t dataType);

/// Null unless `tensor` is marked.
const NarrowType *getNarrowType(mlir::Value tensor);
/// Marks and returns `tensor`, which may be null.
mlir::Value markNarrow(mlir::Value tensor, const NarrowType &type);

/// Whether the op's importer knows of the marks.
bool takesNarrowTypes(llvm::StringRef opType);

/// As `TensorReader::take`, for a `tensor` of the type `narrow`.
mlir::ElementsAttr takeNarrow(mlir::Builder &builder,
                              const TensorReader &tensors,
                              proto::TensorProto &tensor,
                              const NarrowType &narrow, EmitError emitError);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_NARROWTYPES_H
