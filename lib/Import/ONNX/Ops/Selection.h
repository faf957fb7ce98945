// Building blocks for ops that choose elements by their values.

#ifndef RABBET_IMPORT_ONNX_OPS_SELECTION_H
#define RABBET_IMPORT_ONNX_OPS_SELECTION_H

#include "../OpTable.h"

namespace rabbet::onnx {

/// The positions of the first `count` elements along `axis`, in sorted order.
mlir::Value argsort(Node &node, Emitter &emit, mlir::Value x, int64_t axis,
                    const graph::Size &count, bool descending = false);

/// The row-major offsets of the true elements, of which there is a new count.
mlir::Value findTrue(Node &node, Emitter &emit, mlir::Value mask);

/// For each axis of `shape`, the positions that belong to row-major `offsets`.
llvm::SmallVector<mlir::Value> unravel(Emitter &emit, mlir::Value offsets,
                                       llvm::ArrayRef<graph::Size> shape);

/// Whether the node's input 1 can index; reports an error if not.
bool checkIndices(Node &node, Emitter &emit);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_SELECTION_H
