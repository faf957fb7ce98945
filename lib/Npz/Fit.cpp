#include "rabbet/Npz/Fit.h"

#include "rabbet/Npz/Elements.h"
#include "rabbet/Runtime/Text.h"

#include <array>
#include <charconv>

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

/// Holds the values of both `int64` and `uint64`.
__extension__ using Integer = __int128;

/// Reads and writes the elements of one type as `Wide` numbers.
template <typename Wide>
struct Access {
  explicit Access(DType dtype) {
    withType(dtype, [this]<typename T>(T) {
      if constexpr (std::is_integral_v<T> == std::is_same_v<Wide, Integer>) {
        load = [](const void *data, size_t index) {
          return static_cast<Wide>(static_cast<const T *>(data)[index]);
        };
        store = [](void *data, size_t index, Wide value) {
          static_cast<T *>(data)[index] = static_cast<T>(value);
        };
      }
    });
  }

  Wide (*load)(const void *, size_t) = nullptr;
  void (*store)(void *, size_t, Wide) = nullptr;
};

bool isKept(Integer given, Integer stored, DType dtype) {
  return given == stored && (dtype != DType::Bool || stored <= 1);
}

bool isKept(double given, double stored, DType) {
  return std::isfinite(given) == std::isfinite(stored);
}

std::string format(Integer value) {
  return value < 0 ? concat(static_cast<int64_t>(value))
                   : concat(static_cast<uint64_t>(value));
}

std::string format(double value) {
  std::array<char, 32> text;
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

/// Returns the first value that `to` cannot hold, if there is one.
template <typename Wide>
std::optional<std::string> copyElements(const TensorView &from, Array &to) {
  Access<Wide> source(from.dtype), target(to.dtype);
  size_t count = to.data.size() / getElementBytes(to.dtype);
  for (size_t index = 0; index < count; ++index) {
    Wide value = source.load(from.data, index);
    target.store(to.data.data(), index, value);
    if (!isKept(value, target.load(to.data.data(), index), to.dtype))
      return format(value);
  }
  return std::nullopt;
}

Status nameArrays(std::span<Array> arrays,
                  std::span<const TensorDescription> inputs,
                  const std::string &path) {
  for (size_t index = 0; index < arrays.size(); ++index) {
    std::string &name = arrays[index].name;
    // Only ONNX's test data promises an order, and it leaves names empty.
    bool isUnnamed =
        arrays.size() == 1 ? isPlaceholderName(name) : name.empty();
    if (!isUnnamed || findTensor(inputs, name))
      continue;
    if (arrays.size() != inputs.size())
      return {ErrorCode::InvalidArgument,
              concat("'", path, "' holds ",
                     arrays.size() == 1
                         ? "one unnamed array"
                         : concat(arrays.size(), " arrays, not all named"),
                     ", but the model takes ", formatNames(inputs),
                     "; name the arrays: np.savez(file, name=array, ...)")};
    name = inputs[index].name;
  }
  return {};
}

} // namespace

bool isPlaceholderName(std::string_view name) {
  return name.empty() || name == "arr_0";
}

Result<Array> convert(std::string_view name, const TensorView &tensor,
                      DType dtype) {
  auto refuse = [&](std::string_view what) {
    return Status{ErrorCode::InvalidArgument,
                  concat("input '", name, "' ", what, ", but the model takes ",
                         getName(dtype))};
  };
  // Bytes for a float input are mostly an image that has not been normalised.
  if (isFloat(tensor.dtype) != isFloat(dtype))
    return refuse(concat("is ", getName(tensor.dtype)));

  Result<Array> array = Array::allocate(dtype, tensor.sizes);
  if (!array.ok())
    return Status{array.status().code,
                  concat("input '", name, "' ", array.status().message)};
  array->name = name;
  std::optional<std::string> lost = isFloat(dtype)
                                        ? copyElements<double>(tensor, *array)
                                        : copyElements<Integer>(tensor, *array);
  if (lost)
    return refuse("holds " + *lost);
  return array;
}

std::string describeConversion(std::string_view name, DType from, DType to) {
  return concat("input '", name, "' is ", getName(from), "; converting it to ",
                getName(to));
}

Result<std::vector<std::string>>
fitToInputs(std::span<Array> arrays, std::span<const TensorDescription> inputs,
            const std::string &path) {
  if (Status status = nameArrays(arrays, inputs, path); !status.ok())
    return status;
  std::vector<std::string> notes;
  for (Array &array : arrays) {
    std::optional<size_t> index = findTensor(inputs, array.name);
    if (!index || inputs[*index].dtype == array.dtype)
      continue;
    DType dtype = inputs[*index].dtype;
    Result<Array> converted = convert(array.name, array.view(), dtype);
    if (!converted.ok())
      return converted.status();
    notes.push_back(describeConversion(array.name, array.dtype, dtype));
    array = std::move(*converted);
  }
  return notes;
}

} // namespace rabbet::npz
