// Lets the importer try a part of a model, and go another way if that fails.

#ifndef RABBET_IMPORT_ONNX_ATTEMPTS_H
#define RABBET_IMPORT_ONNX_ATTEMPTS_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringSet.h"

namespace rabbet::onnx {

struct Failure {
  mlir::Location location;
  std::string message;

  void report() const { mlir::emitError(location) << message; }
  /// As a user would see it.
  std::string str() const;
};

/// Filters the context's diagnostics for as long as it lives. A warning is
/// given once, however often its node is imported.
class Attempts {
public:
  explicit Attempts(mlir::MLIRContext *context);

  /// Only the first error is reported: the rest follow from it. So code that
  /// meets an error may go on with a default, and is stopped after its node.
  bool isStopped() const { return stopped; }

  /// Gives the error that `build` meets, and does not report it. The import
  /// then goes on, unless `isStopped` still holds.
  std::optional<Failure> attempt(llvm::function_ref<void()> build);

  /// Makes the error that was just met end the import. That is for those which
  /// no choice of sizes or branches can avoid, such as a damaged weight.
  void giveUp() { isFinal = true; }

  /// Stops the import as an error would, but silently, and lets it go on.
  void suspend() { stopped = true; }
  void resume() { stopped = false; }

  /// Call before a node is imported again. Nested graphs multiply that work,
  /// so at some point this fails, with an error.
  mlir::LogicalResult countRetry(mlir::Location location);

private:
  /// Whether to keep `diagnostic` from the user.
  bool absorb(mlir::Diagnostic &diagnostic);

  bool stopped = false, isFinal = false;
  /// Of the innermost attempt.
  std::optional<Failure> *failure = nullptr;
  size_t retries = 0;
  llvm::StringSet<> warnings;
  mlir::ScopedDiagnosticHandler filter;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_ATTEMPTS_H
