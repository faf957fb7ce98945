// The names that users give to ops: this dialect's, ONNX's and Relay's.

#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_OPNAME_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_OPNAME_H

#include "mlir/IR/Operation.h"

namespace rabbet::graph {

struct OpName {
  llvm::StringRef name;

  /// Those that are given all narrow the choice.
  llvm::StringRef graphOp = {};
  llvm::StringRef onnxOp = {};
  size_t spatialRank = 0;

  /// Every op of the dialect, the usual ONNX ops, and Relay's names for them.
  static std::vector<OpName> getKnown(mlir::MLIRContext *context);

  /// The part of those that a layout can be asked for.
  static llvm::ArrayRef<OpName> getImageOps();

  /// A name that is not known is taken for an ONNX op, and must outlive the
  /// result.
  static OpName get(llvm::StringRef name, mlir::MLIRContext *context);

  bool matches(mlir::Operation *op) const;
};

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_OPNAME_H
