// The texts that `--dump-code` and `--dump-offloads` ask for.

#ifndef RABBET_LIB_COMPILER_DUMPS_H
#define RABBET_LIB_COMPILER_DUMPS_H

#include "rabbet/Compiler/Compile.h"

namespace rabbet {

/// As an instrument, it catches the IR on its way through the pipeline.
class Dumper : public Instrument {
public:
  Dumper(const CompileOptions &options, Targets targets)
      : formats(options.dumpCode), wantsOffloads(!options.dumpOffloads.empty()),
        targets(std::move(targets)) {}

  /// Refuses a format that is unknown, or whose stage is not in `pipeline`.
  llvm::Error check(const Pipeline &pipeline) const;

  llvm::Error beforePass(const PassRun &run) override;
  llvm::Error afterPass(const PassRun &run) override;

  /// Adds the targets' listings, and puts all texts in the model's `dumps`.
  llvm::Error finish(CompiledModel &model);

private:
  llvm::Error dumpIf(llvm::StringRef pass, const char *format,
                     const PassRun &run);

  StringList formats;
  bool wantsOffloads;
  Targets targets;
  std::map<std::string, std::string> texts;
};

} // namespace rabbet

#endif // RABBET_LIB_COMPILER_DUMPS_H
