// The artifact of a lowered module. Nothing but the module goes into it.

#ifndef RABBET_COMPILER_COMPILEDMODEL_H
#define RABBET_COMPILER_COMPILEDMODEL_H

#include "rabbet/Compiler/Module.h"
#include "rabbet/Runtime/Artifact.h"

#include <list>

namespace rabbet {

class CompiledModel {
public:
  /// Generates the code of a module that has been through the whole pipeline.
  static llvm::Expected<CompiledModel> create(Module module);

  /// An earlier file at `path` stays as it was if this fails.
  llvm::Error write(llvm::StringRef path) const;
  llvm::Expected<std::string> serialize() const;

  Module &getModule() { return module; }
  const Module &getModule() const { return module; }
  const runtime::Description &getDescription() const { return description; }

  /// What `CompileOptions::dumpCode` asked for, by format.
  std::map<std::string, std::string> dumps;

  /// What calibration found, for people. Empty without it.
  std::string calibrationReport;

private:
  explicit CompiledModel(Module module) : module(std::move(module)) {}
  llvm::Error collectWeights();
  runtime::ArtifactContents getContents() const;

  Module module;
  runtime::Description description;
  std::string code;

  /// They point into the module, or into `expandedWeights`.
  std::vector<runtime::WeightChunk> weights;
  std::list<llvm::SmallVector<char, 0>> expandedWeights;
};

} // namespace rabbet

#endif // RABBET_COMPILER_COMPILEDMODEL_H
