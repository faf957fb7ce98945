// Tells what a file is when it is not what was asked for.

#ifndef RABBET_BASE_FILEFORMATS_H
#define RABBET_BASE_FILEFORMATS_H

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rabbet::runtime {

struct FileFormat {
  /// "a PyTorch checkpoint"
  std::string_view name;

  /// How to get an ONNX model, or for a stand-in the real file.
  std::string_view advice;

  /// A download left this in the place of the real file.
  bool isStandIn = false;
};

/// Knows what people mistake for an ONNX model, an artifact or an array.
std::optional<FileFormat> identifyFormat(std::span<const char> bytes);

/// Whether it is a serialised `TensorProto`. That format has no magic number,
/// so this looks at the first fields.
bool looksLikeOnnxTensor(std::span<const char> bytes);

/// "is a TFLite model, not `wanted`; `advice`", or "is not `wanted`; `advice`".
/// A stand-in brings its own advice.
std::string describeWrongFormat(std::span<const char> bytes,
                                std::string_view wanted,
                                std::string_view advice);

} // namespace rabbet::runtime

#endif // RABBET_BASE_FILEFORMATS_H
