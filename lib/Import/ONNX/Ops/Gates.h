// The activations that a recurrent layer names for its gates.

#ifndef RABBET_IMPORT_ONNX_OPS_GATES_H
#define RABBET_IMPORT_ONNX_OPS_GATES_H

#include "../OpTable.h"

namespace rabbet::onnx {

struct GateActivation {
  mlir::Value apply(Node &node, Emitter &emit, mlir::Value x) const;

  llvm::StringRef name;
  /// How many of `alpha` and `beta` it takes.
  int parameters = 0;
  float alpha = 0, beta = 0;
};

/// As many as `defaults` for each direction. Empty after an error.
llvm::SmallVector<GateActivation>
readGateActivations(Node &node, Emitter &emit,
                    llvm::ArrayRef<llvm::StringRef> defaults,
                    size_t directions);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_GATES_H
