// ONNX's rules for sizes of 0 and 1, where only a run can tell the sizes.
//
// Followed to the letter, they give sizes that can no longer be proved equal,
// which costs layers their fused kernels. So in a model that has layers, a
// size stays simple if only an empty tensor could make it another, and each run
// checks that this is so.

#ifndef RABBET_IMPORT_ONNX_SIZERULES_H
#define RABBET_IMPORT_ONNX_SIZERULES_H

#include "Emitter.h"
#include "Node.h"
#include "Symbols.h"

namespace rabbet::onnx {

/// Whether `graph`, or one in it, has a convolution or a matrix product.
bool hasLayers(const proto::GraphProto &graph);

/// Gives `graph::getCommonSize` in as simple a form as it has.
Emitter::BroadcastRule getBroadcastRule(Symbols &symbols, mlir::Location node);

/// Makes `size`, which a Reshape gives to `axis`, that of its `input` wherever
/// it turns out to be 0. False after an error.
bool resolveZero(Node &node, llvm::ArrayRef<graph::Size> input, size_t axis,
                 graph::Size &size);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_SIZERULES_H
