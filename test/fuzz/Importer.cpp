// Fuzzes the ONNX importer. With RABBET_FUZZ_COMPILE set, what it accepts is
// compiled too, which is a hundred times slower.

#include "Fuzzer.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "rabbet/Compiler/Compile.h"
#include "rabbet/Import/ONNX/Import.h"

using namespace mlir;
using namespace rabbet;
using fuzz::require;

static bool importsValidIR(StringRef bytes) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += diagnostic.str() + "\n";
  });
  OwningOpRef<ModuleOp> module = importOnnxBytes(bytes, context);
  bool isValid = module && succeeded(verify(*module));
  if (module)
    std::fputs(errors.c_str(), stderr);
  require(!module || isValid, "imported IR is valid");
  require(isValid == errors.empty(), "there is a module or an error");
  return isValid;
}

static void compileModel(StringRef bytes) {
  static const auto registry = Registry::create();
  llvm::Expected<Module> module = Module::parse(registry, bytes);
  llvm::Error error =
      module ? compile(std::move(*module), {}).takeError() : module.takeError();
  // A refusal may be right, so it is shown for a person to judge.
  if (error)
    std::fprintf(stderr, "refused: %s\n", toString(std::move(error)).c_str());
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const bool compiles = std::getenv("RABBET_FUZZ_COMPILE") != nullptr;
  if (importsValidIR({data, size}) && compiles)
    compileModel({data, size});
  return 0;
}
