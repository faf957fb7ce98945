// The attributes that convolutions and pools share.

#ifndef RABBET_IMPORT_ONNX_OPS_WINDOW_H
#define RABBET_IMPORT_ONNX_OPS_WINDOW_H

#include "../OpTable.h"
#include "rabbet/Dialect/Graph/Builder/Window.h"

namespace rabbet::onnx {

using graph::Window;

/// A window of `taps` over the node's first input.
std::optional<Window> readWindow(Node &node, Emitter &emit, Integers taps);
/// The same for a window as large as `weights`.
std::optional<Window> readKernelWindow(Node &node, Emitter &emit,
                                       mlir::Value weights);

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
