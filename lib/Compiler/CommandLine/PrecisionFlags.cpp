#include "PrecisionFlags.h"

#include "rabbet/Compiler/Settings.h"

#include <cmath>

using namespace llvm;

namespace rabbet::cli {

FlagGroup getPrecisionFlags(PrecisionOptions &options) {
  auto setMaxError = [&options](StringRef text) -> Error {
    double limit = 0;
    if (!to_float(text, limit) || text.empty() || !std::isfinite(limit) ||
        limit < 0)
      return make_error<UsageError>(
          "expected a number that is not negative, such as 1e-2, not '" + text +
          "'");
    options.maxError = limit;
    return Error::success();
  };
  MixedPrecision &mixed = options.mixed;
  return {
      "precision",
      {{"mixed-precision", Arity::Switch, "",
        "calculate in a narrower float type where that is safe; inputs and "
        "outputs keep their types",
        store(mixed.enabled)},
       {"mixed-precision-ops", Arity::List, "OP...",
        "the ops that are forced low (conv matmul)", appendItems(mixed.ops)},
       {"mixed-precision-calculation-type", Arity::Value, "TYPE",
        "float16, bfloat16 or float32 (float16)", store(mixed.calculationType)},
       {"mixed-precision-acc-type", Arity::Value, "TYPE",
        "the type of sums: float32 or float16 (float32)",
        store(mixed.accumulationType)},
       {"keep-precision", Arity::List, "SELECTOR...",
        "ops, or globs on node names or module scopes, that stay wide",
        appendItems(options.keep)},
       {"calibration", Arity::Value, "FILE.npz|DIR",
        "sample inputs; keep wide what it takes to stay within --max-error on "
        "them",
        store(options.calibration)},
       {"max-error", Arity::Value, "E",
        "the most that max|got - float32| / max|float32| may be", setMaxError},
       {"precision-plan", Arity::Value, "FILE.json",
        "save what calibration chose; without --calibration, replay it",
        store(options.planFile)}}};
}

} // namespace rabbet::cli
