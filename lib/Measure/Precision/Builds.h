// Compiles variants of one model, and runs them on samples.

#ifndef RABBET_LIB_MEASURE_PRECISION_BUILDS_H
#define RABBET_LIB_MEASURE_PRECISION_BUILDS_H

#include "rabbet/Measure/Runner.h"
#include "rabbet/Measure/Samples.h"
#include "rabbet/Pass/Instruments.h"
#include "rabbet/Pipeline/Request.h"
#include "llvm/ADT/StringMap.h"

namespace rabbet::measure {

/// A compiled model, ready to run.
class Build {
public:
  /// `note` hears of each input that is converted.
  static llvm::Expected<Build> create(Module module,
                                      const PipelineRequest &request,
                                      Runner &runner, TextSink note = {});

  /// The outputs are valid until the next run. The sample gets the names and
  /// types of the model's inputs.
  llvm::Expected<Tensors> run(Sample &sample,
                              llvm::ArrayRef<runtime::NamedTensor> more = {});

  const runtime::Description &getDescription() const {
    return model->getDescription();
  }

  /// The calculation type of each node that has a narrow one.
  llvm::StringMap<std::string> getLowNodes() const;

private:
  std::unique_ptr<LoadedModel> model;
  TextSink note;
};

/// Each build starts from a copy of the same simplified graph, so the builds
/// have the same values. Neither instruments nor warnings see them.
class BuildFactory {
public:
  static llvm::Expected<BuildFactory>
  create(const Module &module, PipelineRequest request, Runner &runner);

  using Edit = llvm::function_ref<void(mlir::ModuleOp)>;

  /// As the user asked, except for the precision.
  llvm::Expected<Build> build(const PrecisionRequest &precision,
                              Edit edit = {});

  /// The reference: with the default options and no mixed precision, and run in
  /// this process.
  llvm::Expected<Build> buildPlain(Edit edit = {});

  int countBuilds() const { return builds; }

private:
  llvm::Expected<Build> buildCopy(const PipelineRequest &chosen, Runner &where,
                                  Edit edit);

  std::shared_ptr<const Registry> registry;
  std::string bytecode;
  PipelineRequest request;
  Runner *runner = nullptr;
  TextSink note;
  int builds = 0;
};

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_PRECISION_BUILDS_H
