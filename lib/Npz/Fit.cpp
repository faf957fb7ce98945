#include "rabbet/Npz/Fit.h"

#include "rabbet/Base/Text.h"

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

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
    Result<Array> converted = convertInput(array.name, array.view(), dtype);
    if (!converted.ok())
      return converted.status();
    notes.push_back(describeConversion(array.name, array.dtype, dtype));
    array = std::move(*converted);
  }
  return notes;
}

} // namespace rabbet::npz
