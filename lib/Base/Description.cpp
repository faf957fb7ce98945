#include "rabbet/Base/Description.h"

#include "rabbet/Base/Text.h"

#include <set>

namespace rabbet::runtime {

Status verify(const Description &description) {
  auto invalid = [](const auto &...parts) {
    return Status{ErrorCode::InvalidArtifact, concat(parts...)};
  };

  std::set<std::string_view> declared, bound, names;
  for (const std::string &symbol : description.symbols)
    if (!declared.insert(symbol).second)
      return invalid("symbol '", symbol, "' is declared twice");

  for (const TensorDescription &input : description.inputs) {
    if (!names.insert(input.name).second)
      return invalid("two inputs are called '", input.name, "'");
    for (const Size &size : input.sizes) {
      const auto *symbol = std::get_if<std::string>(&size);
      if (!symbol && std::get<int64_t>(size) < 0)
        return invalid("input '", input.name, "' has a negative size");
      if (!symbol)
        continue;
      if (!declared.contains(*symbol))
        return invalid("input '", input.name, "' has the size '", *symbol,
                       "', which is not a declared symbol");
      bound.insert(*symbol);
    }
  }

  for (std::string_view symbol : declared)
    if (!bound.contains(symbol))
      return invalid("symbol '", symbol, "' is not a size of any input");

  // The name becomes part of a path.
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyz0123456789-_";
  for (const ModuleDescription &module : description.modules)
    if (module.name.empty() ||
        module.name.find_first_not_of(plain) != std::string::npos)
      return invalid("the runtime module '", module.name,
                     "' must be named with lower-case letters, digits, '-' "
                     "and '_'");
  return {};
}

std::string formatSizes(const TensorDescription &tensor) {
  auto formatSize = [](const Size &size) {
    return std::visit([](const auto &value) { return concat(value); }, size);
  };
  return concat("[", join(tensor.sizes, formatSize), "]");
}

std::string formatNames(std::span<const TensorDescription> tensors) {
  if (tensors.empty())
    return "none";
  return join(tensors, [](const TensorDescription &tensor) {
    return concat("'", tensor.name, "'");
  });
}

std::optional<size_t> findTensor(std::span<const TensorDescription> tensors,
                                 std::string_view name) {
  for (size_t index = 0; index < tensors.size(); ++index)
    if (tensors[index].name == name)
      return index;
  return std::nullopt;
}

} // namespace rabbet::runtime
