#include "Linking.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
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

namespace {
/// Files in memory, since lld reads only paths.
class MemoryFiles {
public:
  Expected<std::string> create(StringRef content) {
    int descriptor = memfd_create("rabbet-link", MFD_CLOEXEC);
    if (descriptor < 0)
      return errorCodeToError(errnoAsErrorCode());
    raw_fd_ostream &file = files.emplace_back(descriptor, /*shouldClose=*/true,
                                              /*unbuffered=*/true);
    file << content;
    if (std::error_code error = file.error()) {
      file.clear_error();
      return errorCodeToError(error);
    }
    return "/proc/self/fd/" + std::to_string(descriptor);
  }

private:
  std::deque<raw_fd_ostream> files;
};
} // namespace

static Error runLinker(ArrayRef<std::string> inputs,
                       const std::string &output) {
  std::vector<const char *> arguments = {"ld.lld",      "-shared",
                                         "-zdefs",      "-znoexecstack",
                                         "--threads=1", "--error-limit=3",

                                         "-o",          output.c_str()};
  for (const std::string &input : inputs)
    arguments.push_back(input.c_str());

  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string log;
  raw_string_ostream stream(log);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}})
          .retCode != 0)
    return createStringError(StringRef(log).rtrim());
  return Error::success();
}

Expected<std::string>
rabbet::cpu::linkSharedObject(ArrayRef<std::string> objects) {
  MemoryFiles files;
  std::vector<std::string> inputs;
  for (const std::string &object : objects)
    if (Error error = files.create(object).moveInto(inputs.emplace_back()))
      return error;

  // lld renames its output into place, so that must be a real file.
  SmallString<128> output;
  if (std::error_code error =
          sys::fs::createTemporaryFile("rabbet", "so", output))
    return createStringError("cannot create a temporary file (" +
                             error.message() +
                             "); set TMPDIR to a writable folder");
  FileRemover remover(output);
  if (Error error = runLinker(inputs, std::string(output)))
    return error;

  ErrorOr<std::unique_ptr<MemoryBuffer>> image = MemoryBuffer::getFile(output);
  if (!image)
    return errorCodeToError(image.getError());
  return (*image)->getBuffer().str();
}
