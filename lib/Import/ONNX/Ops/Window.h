// The attributes that convolutions and pools share.

#ifndef RABBET_IMPORT_ONNX_OPS_WINDOW_H
#define RABBET_IMPORT_ONNX_OPS_WINDOW_H

#include "../OpTable.h"

namespace rabbet::onnx {

/// How a window slides over each spatial axis.
struct Window {
  Integers taps, strides, dilations;
  graph::Shape low, high;
  /// If `auto_pad` chooses the pads: where the odd element goes.
  std::optional<bool> moreAtEnd = std::nullopt;

  graph::Size getSpan(size_t axis) const {
    return (graph::Size(taps[axis]) - 1) * dilations[axis] + 1;
  }
  /// The number of positions along an axis of `size`.
  graph::Size countPositions(size_t axis, const graph::Size &size) const {
    return (size + low[axis] + high[axis] - getSpan(axis))
               .floorDiv(strides[axis]) +
           1;
  }
};

/// A window of `taps` over the node's first input.
std::optional<Window> readWindow(Node &node, Emitter &emit, Integers taps);
/// The same for a window as large as `weights`.
std::optional<Window> readKernelWindow(Node &node, Emitter &emit,
                                       mlir::Value weights);

/// Both tensors have ONNX's layout.
mlir::Value convolve(Emitter &emit, mlir::Value input, mlir::Value weights,
                     const Window &window, int64_t groups);
/// As the node's attributes say. `input` is shaped as the node's first.
mlir::Value convolve(Node &node, Emitter &emit, mlir::Value input,
                     mlir::Value weights);

/// The average pool that the node's attributes describe, of an `x` that is
/// shaped as its first input. `countsOverhang` says whether `count_include_pad`
/// also counts what `ceil_mode` adds.
mlir::Value averageWindows(Node &node, Emitter &emit, mlir::Value x,
                           bool countsOverhang);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_WINDOW_H
