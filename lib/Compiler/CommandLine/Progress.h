// Says what a long compile is doing, on a terminal.

#ifndef RABBET_LIB_COMPILER_COMMANDLINE_PROGRESS_H
#define RABBET_LIB_COMPILER_COMMANDLINE_PROGRESS_H

#include "rabbet/Compiler/Compile.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace rabbet::cli {

/// Keeps a status line with the step and the time so far, for as long as it
/// lives. Work that ends within half a second shows nothing.
class Progress {
public:
  Progress();
  ~Progress();

  void setStep(const llvm::Twine &text);

  /// Has a compile with these options, which must end first, name its steps.
  void follow(CompileOptions &options);

private:
  void keepTime();

  std::mutex mutex;
  std::condition_variable ended;
  bool hasEnded = false;
  std::string step;
  std::thread clock;
};

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_PROGRESS_H
