#include "Elements.h"

#include "Console.h"

#include <bit>

using namespace rabbet::runtime;

namespace rabbet::cli {
namespace {

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) : bits(std::bit_cast<uint32_t>(value) >> 16) {}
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

} // namespace

bool isFloat(DType dtype) {
  return withType(dtype, []<typename T>(T) { return !std::is_integral_v<T>; });
}

size_t countElements(const TensorView &tensor) {
  return getTensorBytes(DType::UInt8, tensor.sizes).value_or(0);
}

double loadElement(const TensorView &tensor, size_t index) {
  return withType(tensor.dtype, [&]<typename T>(T) {
    return static_cast<double>(static_cast<const T *>(tensor.data)[index]);
  });
}

std::string formatElement(const TensorView &tensor, size_t index) {
  return withType(tensor.dtype, [&]<typename T>(T) {
    T value = static_cast<const T *>(tensor.data)[index];
    if constexpr (std::is_integral_v<T>)
      return std::to_string(value);
    else
      return formatNumber(static_cast<double>(value));
  });
}

void storeElement(DType dtype, void *data, size_t index, float value) {
  withType(dtype, [&]<typename T>(T) {
    static_cast<T *>(data)[index] = static_cast<T>(value);
  });
}

} // namespace rabbet::cli
