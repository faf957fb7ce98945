#include "Commands.h"
#include "Console.h"

#include <csignal>
#include <cstdio>

int rabbet::cli::runProgram(int (*command)(const Words &), const Words &words) {
  // A file over `ulimit -f` is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  int status = command(words);
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    return reportError(
        {runtime::ErrorCode::File, "cannot write to standard output"});
  return status;
}
