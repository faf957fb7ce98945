#include "OpTable.h"

using namespace mlir;

namespace rabbet::onnx {

const OpImporter *findOpImporter(StringRef opType) {
  for (ArrayRef<OpImporter> family : {getActivationOps(),
                                      getAttentionOps(),
                                      getBitsOps(),
                                      getContractionOps(),
                                      getControlFlowOps(),
                                      getConvolutionOps(),
                                      getEinsumOps(),
                                      getElementwiseOps(),
                                      getFusedAttentionOps(),
                                      getFusedLayerOps(),
                                      getFusedProductOps(),
                                      getGroupQueryAttentionOps(),
                                      getLinearAttentionOps(),
                                      getLossOps(),
                                      getMovementOps(),
                                      getNgramsOps(),
                                      getNormalizationOps(),
                                      getPackedWeightOps(),
                                      getPositionalOps(),
                                      getQuantizationOps(),
                                      getQuantizedOps(),
                                      getRandomOps(),
                                      getRecurrentOps(),
                                      getReductionOps(),
                                      getRegionsOps(),
                                      getReshapeOps(),
                                      getResizeOps(),
                                      getSamplingOps(),
                                      getScatterOps(),
                                      getSelectionOps(),
                                      getSequenceOps(),
                                      getSignalOps(),
                                      getSourceOps(),
                                      getSuppressionOps(),
                                      getTransposedConvolutionOps()})
    for (const OpImporter &importer : family)
      if (importer.opType == opType)
        return &importer;
  return nullptr;
}

/// What `type` should have been; empty if it will do.
static StringRef describeMismatch(Takes takes, Type type) {
  bool isBoolean = type.isInteger(1);
  switch (takes) {
  case Takes::Anything:
    return "";
  case Takes::Floats:
    return isa<FloatType>(type) ? "" : "floats";
  case Takes::Numbers:
    return isBoolean ? "numbers" : "";
  case Takes::Integers:
    return type.isInteger() && !isBoolean ? "" : "integers";
  case Takes::Booleans:
    return isBoolean ? "" : "booleans";
  }
  llvm_unreachable("unknown Takes");
}

LogicalResult OpImporter::run(Node &node, Emitter &emit) const {
  size_t count = node.getInputs().size();
  if (count > maxInputs)
    return emit.error() << "it has " << count << " inputs, but takes at most "
                        << maxInputs;
  size_t required =
      maxInputs == variadic ? std::max(count, minInputs) : minInputs;
  for (size_t index = 0; index < required; ++index)
    if (!node.hasInput(index))
      return emit.error() << "input " << index << " is missing";
  for (size_t index = 0; index < count && !takesSequences; ++index)
    if (node.sequence(index))
      return emit.error() << "it takes tensors, but " << node.quoteInput(index)
                          << " is a sequence";
  if (Value first = node.input(0)) {
    StringRef wanted = describeMismatch(takes, getElementType(first));
    if (!wanted.empty())
      return emit.error() << "it takes " << wanted << ", but "
                          << node.quoteInput(0) << " is "
                          << getTypeName(getElementType(first));
  }

  if (Value result = import(node, emit))
    node.setOutput(0, result);
  return node.checkAllAttributesRead();
}

} // namespace rabbet::onnx
