#include "rabbet/Base/Tensor.h"

#include "rabbet/Base/Text.h"

#include <algorithm>

namespace rabbet::runtime {
namespace {

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  size_t bytes;
};

constexpr DTypeInfo dtypes[] = {
    {DType::Float32, "float32", 4},   {DType::Float16, "float16", 2},
    {DType::BFloat16, "bfloat16", 2}, {DType::Float64, "float64", 8},
    {DType::Int8, "int8", 1},         {DType::UInt8, "uint8", 1},
    {DType::Int16, "int16", 2},       {DType::UInt16, "uint16", 2},
    {DType::Int32, "int32", 4},       {DType::UInt32, "uint32", 4},
    {DType::Int64, "int64", 8},       {DType::UInt64, "uint64", 8},
    {DType::Bool, "bool", 1},
};

/// A C caller can pass any number.
DTypeInfo getInfo(DType dtype) {
  for (const DTypeInfo &info : dtypes)
    if (info.dtype == dtype)
      return info;
  return {dtype, "an unknown type", 1};
}

} // namespace

std::string_view getName(DType dtype) { return getInfo(dtype).name; }

std::optional<DType> parseDType(std::string_view name) {
  for (const DTypeInfo &info : dtypes)
    if (info.name == name)
      return info.dtype;
  return std::nullopt;
}

size_t getElementBytes(DType dtype) { return getInfo(dtype).bytes; }

std::optional<size_t> getTensorBytes(DType dtype,
                                     std::span<const int64_t> sizes) {
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }))
    return std::nullopt;
  if (std::ranges::count(sizes, 0) > 0)
    return 0;
  auto bytes = static_cast<int64_t>(getElementBytes(dtype));
  for (int64_t size : sizes)
    if (__builtin_mul_overflow(bytes, size, &bytes))
      return std::nullopt;
  return bytes;
}

std::string formatSizes(std::span<const int64_t> sizes) {
  return concat("[", join(sizes), "]");
}

} // namespace rabbet::runtime
