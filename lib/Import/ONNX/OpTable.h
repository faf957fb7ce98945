// The supported ONNX ops. Each file in Ops/ holds one family's rows.

#ifndef RABBET_IMPORT_ONNX_OPTABLE_H
#define RABBET_IMPORT_ONNX_OPTABLE_H

#include "Emitter.h"
#include "Node.h"

namespace rabbet::onnx {

inline constexpr int64_t oldestOpset = 7;
inline constexpr int64_t newestOpset = 29;

/// The element types that an op takes as its first input.
enum class Takes { Anything, Floats, Numbers, Integers, Booleans };

struct OpImporter {
  static constexpr size_t variadic = SIZE_MAX;

  llvm::StringLiteral opType;
  /// The first `minInputs` are there when `import` runs; all, if `variadic`.
  size_t minInputs, maxInputs;
  Takes takes;
  /// Sets the outputs, of which it may return the first instead.
  mlir::Value (*import)(Node &, Emitter &);
  bool takesSequences = false;

  /// Checks the node's inputs against this row, then imports it.
  mlir::LogicalResult run(Node &node, Emitter &emit) const;
};

/// Null if `opType` is not supported. Outside the default domain, it starts
/// with its own, as `com.microsoft.Attention` does.
const OpImporter *findOpImporter(llvm::StringRef opType);

llvm::ArrayRef<OpImporter> getActivationOps();
llvm::ArrayRef<OpImporter> getAttentionOps();
llvm::ArrayRef<OpImporter> getBitsOps();
llvm::ArrayRef<OpImporter> getContractionOps();
llvm::ArrayRef<OpImporter> getControlFlowOps();
llvm::ArrayRef<OpImporter> getConvolutionOps();
llvm::ArrayRef<OpImporter> getEinsumOps();
llvm::ArrayRef<OpImporter> getElementwiseOps();
llvm::ArrayRef<OpImporter> getFusedAttentionOps();
llvm::ArrayRef<OpImporter> getFusedLayerOps();
llvm::ArrayRef<OpImporter> getFusedProductOps();
llvm::ArrayRef<OpImporter> getGroupQueryAttentionOps();
llvm::ArrayRef<OpImporter> getLinearAttentionOps();
llvm::ArrayRef<OpImporter> getLossOps();
llvm::ArrayRef<OpImporter> getMovementOps();
llvm::ArrayRef<OpImporter> getNgramsOps();
llvm::ArrayRef<OpImporter> getNormalizationOps();
llvm::ArrayRef<OpImporter> getPackedWeightOps();
llvm::ArrayRef<OpImporter> getPositionalOps();
llvm::ArrayRef<OpImporter> getQuantizationOps();
llvm::ArrayRef<OpImporter> getQuantizedOps();
llvm::ArrayRef<OpImporter> getRandomOps();
llvm::ArrayRef<OpImporter> getRecurrentOps();
llvm::ArrayRef<OpImporter> getReductionOps();
llvm::ArrayRef<OpImporter> getRegionsOps();
llvm::ArrayRef<OpImporter> getReshapeOps();
llvm::ArrayRef<OpImporter> getResizeOps();
llvm::ArrayRef<OpImporter> getSamplingOps();
llvm::ArrayRef<OpImporter> getScatterOps();
llvm::ArrayRef<OpImporter> getSelectionOps();
llvm::ArrayRef<OpImporter> getSequenceOps();
llvm::ArrayRef<OpImporter> getSignalOps();
llvm::ArrayRef<OpImporter> getSourceOps();
llvm::ArrayRef<OpImporter> getSuppressionOps();
llvm::ArrayRef<OpImporter> getTransposedConvolutionOps();

/// For an op that `graph` has as it is.
template <typename Op>
mlir::Value importUnary(Node &node, Emitter &emit) {
  return emit.unary<Op>(node.input(0));
}

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPTABLE_H
