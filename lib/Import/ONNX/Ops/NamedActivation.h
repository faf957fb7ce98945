// The activations that an attribute names: for the gates of a recurrent layer,
// or for the result of a fused product.

#ifndef RABBET_IMPORT_ONNX_OPS_NAMEDACTIVATION_H
#define RABBET_IMPORT_ONNX_OPS_NAMEDACTIVATION_H

#include "../OpTable.h"

namespace rabbet::onnx {

struct NamedActivation {
  mlir::Value apply(Node &node, Emitter &emit, mlir::Value x) const;

  llvm::StringRef name;
  /// How many of `alpha` and `beta` it takes.
  int parameters = 0;
  float alpha = 0, beta = 0;
};

/// With its default parameters. An unknown `name` is an error in `attribute`.
std::optional<NamedActivation>
findActivation(Emitter &emit, llvm::StringRef attribute, llvm::StringRef name);

/// As many as `defaults` for each direction. Empty after an error.
llvm::SmallVector<NamedActivation>
readGateActivations(Node &node, Emitter &emit,
                    llvm::ArrayRef<llvm::StringRef> defaults,
                    size_t directions);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPS_NAMEDACTIVATION_H
