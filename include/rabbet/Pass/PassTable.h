// The passes and named pipelines that a compile can use.

#ifndef RABBET_PASS_PASSTABLE_H
#define RABBET_PASS_PASSTABLE_H

#include "mlir/Pass/PassRegistry.h"
#include "rabbet/Pass/Pipeline.h"

namespace rabbet {

struct NamedPipeline {
  std::string name;
  std::string summary;
  std::vector<std::string> optionNames;
  std::function<llvm::Expected<Pipeline>(const PassOptions &)> build;
};

/// Unlike MLIR's registry it can be listed, and what a plugin adds to one table
/// does not reach another.
class PassTable {
public:
  llvm::Error addPass(const mlir::PassAllocatorFunction &create);

  /// Adds passes that are in MLIR's registry.
  void addRegisteredPasses(llvm::ArrayRef<llvm::StringRef> names);

  llvm::Error addPipeline(NamedPipeline pipeline);

  /// Whether there is a pass or a pipeline of that name.
  bool contains(llvm::StringRef name) const;
  std::vector<std::string> getPassNames() const;

  /// Of passes and pipelines, by name.
  std::map<std::string, std::string> getSummaries() const;

  /// These fail with the nearest valid name.
  llvm::Error checkPass(llvm::StringRef name) const;
  llvm::Error checkOptions(llvm::StringRef pass,
                           const PassOptions &options) const;

  /// Checks every step, fills in its anchors, and replaces named pipelines with
  /// their steps.
  llvm::Expected<Pipeline> expand(const Pipeline &pipeline) const;

  /// Appends an expanded pipeline to a pass manager for modules.
  llvm::Error populate(mlir::OpPassManager &manager,
                       const Pipeline &pipeline) const;

  /// Makes everything known to MLIR's own tools. The table must outlive their
  /// use, and no other thread may use MLIR's registry meanwhile.
  void addToMlirRegistry() const;

private:
  llvm::Error checkUnused(llvm::StringRef name) const;
  llvm::Error expandStep(PipelineStep step, Pipeline &expanded) const;
  mlir::OpPassManager instantiate(llvm::StringRef pass) const;

  std::map<std::string, mlir::PassInfo, std::less<>> passes;
  std::map<std::string, NamedPipeline, std::less<>> pipelines;
  std::vector<mlir::PassAllocatorFunction> unregistered;
};

} // namespace rabbet

#endif // RABBET_PASS_PASSTABLE_H
