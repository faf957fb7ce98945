// What the ops on sequences do with a packed one. Positions are in range, and
// not negative. Nothing, or null, follows an error.

#ifndef RABBET_IMPORT_ONNX_OPS_PACKEDSEQUENCE_H
#define RABBET_IMPORT_ONNX_OPS_PACKEDSEQUENCE_H

#include "../Sequence.h"

namespace rabbet::onnx {

mlir::Value getTensorAt(Node &node, Emitter &emit, const Sequence &sequence,
                        const graph::Size &position);

/// `added` has the same packing.
std::optional<Sequence> insertAt(Node &node, Emitter &emit,
                                 const Sequence &sequence,
                                 const graph::Size &position,
                                 const Sequence &added);

std::optional<Sequence> eraseAt(Node &node, Emitter &emit,
                                const Sequence &sequence,
                                const graph::Size &position);

/// Joins the tensors along `axis`, which is new if `stacks`. A run fails if
/// they differ in any other size.
mlir::Value concatAll(Node &node, Emitter &emit, const Sequence &sequence,
                      size_t axis, bool stacks);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_PACKEDSEQUENCE_H
