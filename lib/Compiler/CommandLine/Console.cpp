#include "Console.h"

#include "rabbet/Compiler/Settings.h"

#include <cstdio>

using namespace llvm;

namespace rabbet::cli {

char ReportedError::ID;

void printResult(StringRef text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void printMessage(StringRef text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

int getExitStatus(Error error, StringRef command) {
  int status = 0;
  handleAllErrors(std::move(error), [&](const ErrorInfoBase &info) {
    if (!info.isA<ReportedError>())
      printMessage("error: " + info.message() + "\n");
    status = info.isA<UsageError>() ? 2 : 1;
  });
  if (status == 2)
    printMessage(("See `" + command + " --help`.\n").str());
  return status;
}

} // namespace rabbet::cli
