// A model as IR, at any stage, in an `MLIRContext` of its own.

#ifndef RABBET_PIPELINE_MODULE_H
#define RABBET_PIPELINE_MODULE_H

#include "rabbet/Pass/PassContext.h"
#include "rabbet/Pipeline/Registry.h"
#include "rabbet/Runtime/Inputs.h"
#include "rabbet/Support/IRFiles.h"

#include <variant>

namespace rabbet {

/// By input. Each size is a number, -1 for the model's own, or a symbol's name.
using InputShapes =
    std::map<std::string, std::vector<std::variant<int64_t, std::string>>>;

/// Adds what `--input-shapes` says: "x:[batch,3,224,224] mask:[1,-1]".
llvm::Error parseInputShapes(llvm::StringRef text, InputShapes &shapes);

struct LoadOptions {
  /// These three are for ONNX only. The tensors are copied while loading.
  InputShapes inputShapes = {};
  std::string constantInputsFile = {};
  std::vector<runtime::NamedTensor> constantInputs = {};

  /// Gets each warning about the module for as long as it lives, from any
  /// thread but one at a time: "node 'n' (Conv): ...", without a line break.
  std::function<void(llvm::StringRef)> warn = {};
};

/// It belongs to one thread at a time; different modules share nothing. Errors
/// have the command line's messages, one `StringError` each.
class Module {
public:
  /// Reads ONNX, or MLIR as text or bytecode. "-" is standard input.
  static llvm::Expected<Module> load(std::shared_ptr<const Registry> registry,
                                     llvm::StringRef path,
                                     const LoadOptions &options = {});

  /// The same from memory, which need not outlive the call.
  static llvm::Expected<Module> parse(std::shared_ptr<const Registry> registry,
                                      llvm::StringRef bytes,
                                      const LoadOptions &options = {});

  /// Whether `load` would take the file for MLIR.
  static bool isIRFile(llvm::StringRef path);

  Module(Module &&) noexcept;
  Module &operator=(Module &&) noexcept;
  ~Module();

  /// Copies the weights too. The copy uses `registry`, or else this module's.
  llvm::Expected<Module>
  clone(std::shared_ptr<const Registry> registry = {}) const;

  mlir::ModuleOp getOp() const;
  const Registry &getRegistry() const;
  std::shared_ptr<const Registry> shareRegistry() const;
  std::string print(IRFormat format = IRFormat::Text) const;

  /// Refuses IR that was printed without its weights.
  llvm::Error checkWeights() const;

  /// Runs what `context` has selected, under its instruments, which the caller
  /// has entered. After a failure the IR may be invalid.
  llvm::Error run(const Pipeline &pipeline, const PassContext &context);

  /// The errors that MLIR has reported since the last call, for when something
  /// on this module has failed.
  llvm::Error takeErrors();

private:
  struct State;

  Module(std::shared_ptr<const Registry> registry, const LoadOptions &options);
  llvm::Error readIR(std::unique_ptr<llvm::MemoryBuffer> buffer,
                     const LoadOptions &options);
  llvm::Error readOnnx(llvm::StringRef path, llvm::StringRef bytes,
                       const LoadOptions &options);

  std::unique_ptr<State> state;
};

} // namespace rabbet

#endif // RABBET_PIPELINE_MODULE_H
