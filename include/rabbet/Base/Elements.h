// The C++ type of each element type.

#ifndef RABBET_BASE_ELEMENTS_H
#define RABBET_BASE_ELEMENTS_H

#include "rabbet/Base/Tensor.h"

#include <bit>
#include <cmath>

namespace rabbet::runtime {

struct BFloat16 {
  BFloat16() = default;

  /// Rounds to the nearest, ties to even.
  explicit BFloat16(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    bits =
        std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  explicit operator double() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits = 0;
};

/// Calls `function` with a value of the C++ type that holds `dtype`.
template <typename Function>
auto withType(DType dtype, Function function) {
  switch (dtype) {
  case DType::Float16:
    return function(_Float16());
  case DType::BFloat16:
    return function(BFloat16());
  case DType::Float32:
    return function(float());
  case DType::Float64:
    return function(double());
  case DType::Int8:
    return function(int8_t());
  case DType::Int16:
    return function(int16_t());
  case DType::Int32:
    return function(int32_t());
  case DType::Int64:
    return function(int64_t());
  case DType::Bool:
  case DType::UInt8:
    return function(uint8_t());
  case DType::UInt16:
    return function(uint16_t());
  case DType::UInt32:
    return function(uint32_t());
  case DType::UInt64:
    return function(uint64_t());
  }
  __builtin_unreachable();
}

inline bool isFloat(DType dtype) {
  return withType(dtype, []<typename T>(T) { return !std::is_integral_v<T>; });
}

} // namespace rabbet::runtime

#endif // RABBET_BASE_ELEMENTS_H
