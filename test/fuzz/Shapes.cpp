// Fuzzes what `--input-shapes` takes.

#include "Fuzzer.h"
#include "rabbet/Pipeline/Module.h"

using namespace rabbet;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  InputShapes shapes;
  if (errorToBool(parseInputShapes({data, size}, shapes)))
    return 0;
  fuzz::require(!shapes.empty(), "accepted text gives a shape");
  for (const auto &[name, sizes] : shapes)
    for (const auto &given : sizes)
      if (const auto *length = std::get_if<int64_t>(&given))
        fuzz::require(*length >= -1, "a size is -1 or more");
  return 0;
}
