// What the importers of If, Loop and Scan share.

#ifndef RABBET_IMPORT_ONNX_OPS_CONTROLFLOW_H
#define RABBET_IMPORT_ONNX_OPS_CONTROLFLOW_H

#include "../ControlFlow.h"

namespace rabbet::onnx {

/// Those of the node's outputs from `first` on that something reads.
Integers getUsedOutputs(Node &node, size_t first);

/// Null after an error. The graph's first `extra` outputs are not the node's,
/// which may also leave out the last ones.
proto::GraphProto *getBody(Node &node, Emitter &emit, llvm::StringRef name,
                           size_t extra, size_t carried);

/// False after an error.
bool checkAllGiven(Node &node, Emitter &emit, size_t first);

mlir::Value importScan(Node &node, Emitter &emit);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_CONTROLFLOW_H
