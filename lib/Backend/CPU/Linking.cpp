#include "Linking.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <deque>
#include <mutex>
#include <sys/mman.h>

LLD_HAS_DRIVER(elf)

using namespace llvm;

/// lld resets every LLVM command-line option of the process, those of the tool
/// that runs it included. The build redirects that call here, with `--wrap`.
extern "C" __attribute__((visibility("hidden"))) void
keepCommandLineOptions() __asm__(
    "__wrap__ZN4llvm2cl25ResetAllOptionOccurrencesEv");
extern "C" void keepCommandLineOptions() {}

Expected<std::string>
rabbet::cpu::linkSharedObject(ArrayRef<std::string> objects) {
  // lld reads only from paths.
  std::deque<raw_fd_ostream> files;
  std::vector<std::string> paths;
  for (const std::string &object : objects) {
    int descriptor = memfd_create("rabbet-object", MFD_CLOEXEC);
    if (descriptor < 0)
      return errorCodeToError(errnoAsErrorCode());
    raw_fd_ostream &file = files.emplace_back(descriptor, /*shouldClose=*/true,
                                              /*unbuffered=*/true);
    file << object;
    if (std::error_code error = file.error()) {
      file.clear_error();
      return errorCodeToError(error);
    }
    paths.push_back("/proc/self/fd/" + std::to_string(descriptor));
  }

  std::vector<const char *> arguments = {
      "ld.lld",          "-shared",    "-zdefs",
      "-znoexecstack",   "-Bsymbolic", "--threads=1",
      "--error-limit=3", "-o",         "-"};
  for (const std::string &path : paths)
    arguments.push_back(path.c_str());

  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string image, log;
  raw_string_ostream imageStream(image), logStream(log);
  lld::Result result = lld::lldMain(arguments, imageStream, logStream,
                                    {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return createStringError(StringRef(log).rtrim());
  return image;
}
