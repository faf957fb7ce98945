// Fuzzes what `--target` takes, as text and as JSON.

#include "Fuzzer.h"
#include "rabbet/Pipeline/Registry.h"
#include "rabbet/Target/TargetParser.h"

using namespace rabbet;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const auto registry = Registry::create();
  llvm::StringRef text(data, size);
  // That would name a file.
  if (text.trim().ends_with(".json"))
    return -1;
  auto targets = expectedToOptional(parseTargets(text, registry->targets));
  if (!targets)
    return 0;
  std::string printed = printTargets(*targets);
  auto again = expectedToOptional(parseTargets(printed, registry->targets));
  fuzz::require(again && printTargets(*again) == printed,
                "printed targets can be read again");
  return 0;
}
