// Compiles variants of one model, and runs them in this process.

#ifndef RABBET_LIB_COMPILER_PRECISION_BUILDS_H
#define RABBET_LIB_COMPILER_PRECISION_BUILDS_H

#include "rabbet/Compiler/Compile.h"
#include "rabbet/Npz/Npz.h"
#include "rabbet/Pass/Instruments.h"
#include "rabbet/Runtime/Session.h"
#include "llvm/ADT/StringMap.h"

namespace rabbet::precision {

/// One set of inputs.
struct Sample {
  std::string path;
  std::vector<npz::Array> arrays;

  static llvm::Expected<Sample> read(const std::string &path);
};

/// `path` itself, or the samples in that folder, sorted: .npz, .npy and .pb
/// files, and folders of ONNX's test data.
llvm::Expected<StringList> listSamples(const std::string &path);

using Tensors = std::vector<runtime::TensorView>;

/// A compiled model, ready to run.
class Build {
public:
  /// `note` hears of each input that is converted.
  static llvm::Expected<Build> load(const CompiledModel &model,
                                    TextSink note = {});

  /// The outputs are valid until the next run. The sample gets the names and
  /// types of the model's inputs.
  llvm::Expected<Tensors> run(Sample &sample,
                              llvm::ArrayRef<runtime::NamedTensor> more = {});

  const runtime::Description &getDescription() const {
    return session->getDescription();
  }

  /// The calculation type of each node that has a narrow one.
  llvm::StringMap<std::string> getLowNodes() const;

private:
  std::unique_ptr<runtime::Session> session;
  TextSink note;
};

/// Each build starts from a copy of the same simplified graph, so the builds
/// have the same values. Neither instruments nor warnings see them.
class Builder {
public:
  static llvm::Expected<Builder> create(const Module &module,
                                        const CompileOptions &options,
                                        const PassContext &outer);

  using Edit = llvm::function_ref<void(mlir::ModuleOp)>;

  /// With the user's options, but for the precision.
  llvm::Expected<Build> build(const PrecisionOptions &precision,
                              Edit edit = {});

  /// With the default options for this machine, and no mixed precision.
  llvm::Expected<Build> buildPlain(Edit edit = {});

  int countBuilds() const { return builds; }

private:
  llvm::Expected<Build> compileCopy(const CompileOptions &chosen, Edit edit);

  std::shared_ptr<const Registry> registry;
  std::string bytecode;
  CompileOptions options;
  TextSink note;
  int builds = 0;
};

} // namespace rabbet::precision

#endif // RABBET_LIB_COMPILER_PRECISION_BUILDS_H
