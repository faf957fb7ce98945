#include "rabbet/Runtime/Inputs.h"

#include "rabbet/Base/Text.h"

#include <algorithm>

namespace rabbet::runtime {
namespace {

template <typename... Parts>
Status invalidInput(std::string_view name, const Parts &...parts) {
  return {ErrorCode::InvalidArgument, concat("input '", name, "' ", parts...)};
}

Status refuseName(const Description &description, std::string_view name) {
  std::string message = concat("the model has no input '", name, "'");
  if (std::ranges::count(description.initializers, name) > 0)
    message += ": that is an initializer, whose value is compiled in";
  else if (std::ranges::count(description.constantInputs, name) > 0)
    message += ": --constant-inputs has compiled its value in";
  return {ErrorCode::InvalidArgument,
          concat(message, "; it takes ", formatNames(description.inputs))};
}

bool fits(std::span<const int64_t> sizes, std::span<const Size> expected) {
  return std::ranges::equal(sizes, expected,
                            [](int64_t size, const Size &want) {
                              const auto *fixed = std::get_if<int64_t>(&want);
                              return fixed ? size == *fixed : size >= 0;
                            });
}

Status check(const TensorView &tensor, const TensorDescription &expected) {
  const std::string &name = expected.name;
  if (tensor.dtype != expected.dtype)
    return invalidInput(name, "is ", getName(tensor.dtype),
                        ", but the model takes ", getName(expected.dtype));
  if (!fits(tensor.sizes, expected.sizes))
    return invalidInput(name, "has shape ", formatSizes(tensor.sizes),
                        ", but the model takes ", formatSizes(expected));
  std::optional<size_t> bytes = getTensorBytes(tensor.dtype, tensor.sizes);
  if (!bytes)
    return invalidInput(name, "has shape ", formatSizes(tensor.sizes),
                        ", which is too large for any memory");
  if (*bytes == 0)
    return {};
  if (!tensor.data)
    return invalidInput(name, "has no data");
  size_t alignment = getElementBytes(tensor.dtype);
  if (reinterpret_cast<uintptr_t>(tensor.data) % alignment != 0)
    return invalidInput(name, "is not aligned to ", alignment, " bytes");
  return {};
}

Status bindSymbols(const Description &description, Arguments &arguments) {
  struct Origin {
    size_t input = 0;
    size_t axis = 0;
  };
  std::vector<Origin> origins(description.symbols.size());
  arguments.symbols.assign(description.symbols.size(), -1);

  for (size_t input = 0; input < description.inputs.size(); ++input) {
    const TensorView *tensor = arguments.inputs[input];
    for (size_t axis = 0; tensor && axis < tensor->sizes.size(); ++axis) {
      const auto *symbol =
          std::get_if<std::string>(&description.inputs[input].sizes[axis]);
      if (!symbol)
        continue;
      size_t index = std::ranges::find(description.symbols, *symbol) -
                     description.symbols.begin();
      int64_t &value = arguments.symbols[index];
      Origin &origin = origins[index];
      if (value < 0) {
        value = tensor->sizes[axis];
        origin = {input, axis};
      } else if (value != tensor->sizes[axis]) {
        return {ErrorCode::InvalidArgument,
                concat("the inputs disagree on '", *symbol, "': it is ", value,
                       " in '", description.inputs[origin.input].name,
                       "' (axis ", origin.axis, "), but ", tensor->sizes[axis],
                       " in '", description.inputs[input].name, "' (axis ",
                       axis, ")")};
      }
    }
  }
  return {};
}

} // namespace

Result<Arguments> bindInputs(const Description &description,
                             std::span<const NamedTensor> given) {
  Arguments arguments;
  arguments.inputs.resize(description.inputs.size());
  for (const auto &[name, tensor] : given) {
    std::optional<size_t> index = findTensor(description.inputs, name);
    if (!index)
      return refuseName(description, name);
    if (arguments.inputs[*index])
      return invalidInput(name, "is given twice");
    if (Status status = check(tensor, description.inputs[*index]); !status.ok())
      return status;
    arguments.inputs[*index] = &tensor;
  }
  if (Status status = bindSymbols(description, arguments); !status.ok())
    return status;
  return arguments;
}

} // namespace rabbet::runtime
