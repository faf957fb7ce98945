#include "Attempts.h"

#include "rabbet/Support/NodeLocation.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace rabbet::onnx {

/// Real models need a few dozen.
static constexpr size_t maxRetries = 10'000;

std::string Failure::str() const {
  std::string node = describeNode(location);
  return node.empty() ? message : node + ": " + message;
}

Attempts::Attempts(MLIRContext *context)
    : filter(context, [this](Diagnostic &diagnostic) {
        return success(absorb(diagnostic));
      }) {}

bool Attempts::absorb(Diagnostic &diagnostic) {
  Failure found{diagnostic.getLocation(), diagnostic.str()};
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    return !warnings.insert(found.str()).second;
  if (std::exchange(stopped, true))
    return true;
  if (failure)
    *failure = std::move(found);
  return failure != nullptr;
}

std::optional<Failure> Attempts::attempt(function_ref<void()> build) {
  std::optional<Failure> found;
  {
    llvm::SaveAndRestore innermost(failure, &found);
    build();
  }
  if (found) {
    resume();
    if (isFinal)
      found->report();
  }
  return found;
}

LogicalResult Attempts::countRetry(Location location) {
  if (++retries <= maxRetries)
    return success();
  giveUp();
  return emitError(location)
         << "the model's ranks and sequences are not settled after "
         << maxRetries << " tries; pin what they follow from, with "
         << "--input-shapes or --constant-inputs";
}

} // namespace rabbet::onnx
