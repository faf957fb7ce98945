#include "Differences.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringRef.h"

#include <bit>
#include <cmath>
#include <numeric>

using namespace llvm;
using rabbet::runtime::DType;
using rabbet::runtime::TensorView;

namespace rabbet::measure {

static size_t countElements(const TensorView &tensor) {
  return std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), size_t(1),
                         std::multiplies());
}

template <typename T>
static double loadAs(const void *data, size_t index) {
  return static_cast<double>(static_cast<const T *>(data)[index]);
}

static double loadNarrow(const fltSemantics &type, const void *data,
                         size_t index) {
  APInt bits(16, static_cast<const uint16_t *>(data)[index]);
  return APFloat(type, bits).convertToDouble();
}

static double loadOther(const TensorView &tensor, size_t index) {
  switch (tensor.dtype) {
  case DType::Float16:
    return loadNarrow(APFloat::IEEEhalf(), tensor.data, index);
  case DType::BFloat16:
    return loadNarrow(APFloat::BFloat(), tensor.data, index);
  case DType::Float32:
    return loadAs<float>(tensor.data, index);
  case DType::Float64:
    return loadAs<double>(tensor.data, index);
  case DType::Bool:
  case DType::UInt8:
    return loadAs<uint8_t>(tensor.data, index);
  case DType::UInt16:
    return loadAs<uint16_t>(tensor.data, index);
  case DType::UInt32:
    return loadAs<uint32_t>(tensor.data, index);
  case DType::UInt64:
    return loadAs<uint64_t>(tensor.data, index);
  case DType::Int8:
    return loadAs<int8_t>(tensor.data, index);
  case DType::Int16:
    return loadAs<int16_t>(tensor.data, index);
  case DType::Int32:
    return loadAs<int32_t>(tensor.data, index);
  case DType::Int64:
    return loadAs<int64_t>(tensor.data, index);
  }
  llvm_unreachable("unknown element type");
}

/// Nearly all that is measured is `f32`.
static inline double load(const TensorView &tensor, size_t index) {
  return tensor.dtype == DType::Float32 ? loadAs<float>(tensor.data, index)
                                        : loadOther(tensor, index);
}

/// Calibration scans every value of a model. Without their signs, floats are
/// ordered as their bits are.
static float getSingleMagnitude(ArrayRef<float> elements) {
  constexpr auto infinity = std::bit_cast<uint32_t>(INFINITY);
  uint32_t largest = 0;
  for (float element : elements) {
    uint32_t bits = std::bit_cast<uint32_t>(element) & INT32_MAX;
    largest = std::max(largest, bits < infinity ? bits : 0);
  }
  return std::bit_cast<float>(largest);
}

double getMagnitude(const TensorView &tensor) {
  if (tensor.dtype == DType::Float32)
    return getSingleMagnitude(
        {static_cast<const float *>(tensor.data), countElements(tensor)});
  double largest = 0;
  for (size_t index = 0, end = countElements(tensor); index < end; ++index)
    if (double size = std::abs(load(tensor, index));
        size > largest && std::isfinite(size))
      largest = size;
  return largest;
}

Difference compare(const TensorView &got, const TensorView &reference) {
  if (!std::ranges::equal(got.sizes, reference.sizes))
    return {INFINITY};
  Difference difference;
  for (size_t index = 0, end = countElements(got); index < end; ++index) {
    double value = load(got, index);
    double wanted = load(reference, index);
    if (std::isfinite(value) && std::isfinite(wanted)) {
      difference.error = std::max(difference.error, std::abs(value - wanted));
    } else if (value != wanted && !(std::isnan(value) && std::isnan(wanted))) {
      difference.error = INFINITY;
      difference.hasNewInfinity |= std::isinf(value);
      difference.hasNewNaN |= std::isnan(value);
    }
  }
  if (double magnitude = getMagnitude(reference); magnitude > 0)
    difference.error /= magnitude;
  return difference;
}

double getError(ArrayRef<TensorView> got, ArrayRef<TensorView> reference) {
  double worst = 0;
  for (auto [value, wanted] : zip_equal(got, reference))
    worst = std::max(worst, compare(value, wanted).error);
  return worst;
}

std::optional<double> getNarrowLimit(StringRef dtype) {
  if (dtype != "float16" && dtype != "bfloat16")
    return std::nullopt;
  return APFloat::getLargest(dtype == "float16" ? APFloat::IEEEhalf()
                                                : APFloat::BFloat())
      .convertToDouble();
}

} // namespace rabbet::measure
