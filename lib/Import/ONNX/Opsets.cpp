#include "Opsets.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace rabbet::onnx {

bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::optional<int64_t> findOpset(const Opsets &imports, StringRef domain) {
  std::optional<int64_t> highest;
  for (const proto::OperatorSetIdProto &opset : imports)
    if (opset.domain() == domain ||
        (isDefaultDomain(domain) && isDefaultDomain(opset.domain())))
      highest = std::max(highest, std::optional(opset.version()));
  return highest;
}

int64_t getFirstOpset(StringRef opType) {
  static constexpr std::pair<int64_t, StringLiteral> additions[] = {
      {8, "Expand Scan"},
      {9, "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN "
          "MaxUnpool MeanVarianceNormalization NonZero OneHot Scatter Shrink "
          "Sign Sinh TfIdfVectorizer Where"},
      {10, "ConvInteger DequantizeLinear IsInf MatMulInteger Mod "
           "NonMaxSuppression QLinearConv QLinearMatMul QuantizeLinear Resize "
           "ReverseSequence RoiAlign StringNormalizer ThresholdedRelu"},
      {11, "BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear "
           "GatherElements GatherND Range Round ScatterElements ScatterND "
           "SequenceAt SequenceConstruct SequenceEmpty SequenceErase "
           "SequenceInsert SequenceLength SplitToSequence Unique"},
      {12, "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss "
           "SoftmaxCrossEntropyLoss"},
      {14, "HardSwish Trilu"},
      {15, "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement"},
      {16, "GridSample"},
      {17, "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization "
           "MelWeightMatrix STFT SequenceMap"},
      {18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im "
           "GroupNormalization Mish"},
      {19, "DeformConv"},
      {20,
       "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit"},
      {23, "Attention RMSNormalization RotaryEmbedding"},
      {24, "Swish TensorScatter"},
      {26, "BitCast CumProd"},
      {27, "CausalConvWithState LinearAttention"},
      {28, "SwiGLU"},
      {29, "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack "
           "Unpack"}};
  for (auto [opset, opTypes] : additions)
    if (is_contained(split(opTypes, ' '), opType))
      return opset;
  return 0;
}

} // namespace rabbet::onnx
