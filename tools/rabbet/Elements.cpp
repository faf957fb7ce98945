#include "Elements.h"

#include "Console.h"
#include "rabbet/Base/Elements.h"

using namespace rabbet::runtime;
using rabbet::runtime::withType;

namespace rabbet::cli {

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
