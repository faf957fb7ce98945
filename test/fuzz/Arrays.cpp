// Fuzzes the readers of .npy, .npz and .pb files, and the conversions.

#include "Fuzzer.h"
#include "rabbet/Base/Elements.h"
#include "rabbet/Npz/Npz.h"

#include <algorithm>

using namespace rabbet;
using fuzz::require;
using runtime::DType;

static void convertAndBack(const npz::Array &array, DType dtype) {
  auto converted = runtime::convertInput("x", array.view(), dtype);
  if (!converted.ok() || runtime::isFloat(dtype))
    return;
  auto back = runtime::convertInput("x", converted->view(), array.dtype);
  require(back.ok() &&
              std::ranges::equal(back->data.bytes(), array.data.bytes()),
          "converting integers loses nothing");
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto arrays = npz::parse({data, size}, "it");
  require(arrays.ok() || !arrays.status().message.empty(),
          "a refusal has a message");
  if (!arrays.ok())
    return 0;
  for (const npz::Array &array : *arrays) {
    require(getTensorBytes(array.dtype, array.sizes) == array.data.size(),
            "an array has as many bytes as its shape needs");
    for (DType dtype : {DType::Bool, DType::Int8, DType::UInt64, DType::Float16,
                        DType::BFloat16})
      convertAndBack(array, dtype);
  }
  return 0;
}
