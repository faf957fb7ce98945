// Element types, and tensors as they pass in and out of a model.

#ifndef RABBET_BASE_TENSOR_H
#define RABBET_BASE_TENSOR_H

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rabbet::runtime {

/// The values are those of `rabbet_dtype`, and of ONNX's `TensorProto`.
enum class DType {
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
};

/// NumPy's name: "float32", "bool".
std::string_view getName(DType dtype);
std::optional<DType> parseDType(std::string_view name);

/// A boolean takes one byte.
size_t getElementBytes(DType dtype);

/// Nothing if a size is negative or the product overflows `int64_t`.
std::optional<size_t> getTensorBytes(DType dtype,
                                     std::span<const int64_t> sizes);

/// "[1, 3, 224, 224]"
std::string formatSizes(std::span<const int64_t> sizes);

/// Dense and row-major. It owns nothing.
struct TensorView {
  DType dtype = DType::Float32;
  std::span<const int64_t> sizes;
  const void *data = nullptr;
};

struct NamedTensor {
  std::string_view name;
  TensorView tensor;
};

} // namespace rabbet::runtime

#endif // RABBET_BASE_TENSOR_H
