// Nothing can be written once the process has died, so the reproducer is
// written before each pass, and taken back if the pass succeeds.

#include "rabbet/Pass/Instruments.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/IRFiles.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace rabbet {
namespace {

/// A nested pass is covered by the one that started it.
class CrashReproducer : public Instrument {
public:
  explicit CrashReproducer(std::string path) : path(std::move(path)) {}
  ~CrashReproducer() override { consumeError(takeBack()); }

  Error beforePass(const PassRun &run) override {
    if (run.depth > 0)
      return Error::success();
    // Another instrument's error ends a pass without a callback.
    if (Error error = takeBack())
      return error;
    if (Error error = setEarlierFileAside())
      return error;
    Error error = writeIRFile(run.op, written.empty() ? path : written,
                              getIRFormat(path), run.getPipelineText());
    if (error)
      return joinErrors(std::move(error), takeBack());
    return Error::success();
  }

  Error afterPass(const PassRun &run) override {
    return run.depth > 0 ? Error::success() : takeBack();
  }

  Error passFailed(const PassRun &run) override {
    if (run.depth > 0)
      return Error::success();
    written.clear();
    return earlier.empty()
               ? Error::success()
               : errorCodeToError(sys::fs::remove(std::exchange(earlier, {})));
  }

  Error exit() override { return takeBack(); }

private:
  Error setEarlierFileAside();
  Error takeBack();

  std::string path;

  /// During a pass: the file that `path` leads to, unless that is a device or a
  /// pipe, and where its earlier contents are, if it had any.
  std::string written, earlier;
};

Error CrashReproducer::setEarlierFileAside() {
  if (sys::fs::exists(path) && !sys::fs::is_regular_file(path))
    return Error::success();
  SmallString<128> real;
  std::string file = sys::fs::real_path(path, real) ? path : real.str().str();
  if (sys::fs::exists(file) || sys::fs::is_symlink_file(file)) {
    std::string aside = file + ".earlier";
    for (int count = 2; sys::fs::exists(aside); ++count)
      aside = file + ".earlier" + std::to_string(count);
    if (std::error_code error = sys::fs::rename(file, aside))
      return makeError("cannot write '" + path + "': " + error.message());
    earlier = aside;
  }
  written = file;
  return Error::success();
}

Error CrashReproducer::takeBack() {
  std::string file = std::exchange(written, {}),
              aside = std::exchange(earlier, {});
  if (aside.empty()) {
    if (file.empty() || !sys::fs::is_regular_file(file))
      return Error::success();
    return errorCodeToError(sys::fs::remove(file));
  }
  if (std::error_code error = sys::fs::rename(aside, file))
    return makeError("cannot move '" + aside + "' back to '" + file +
                     "': " + error.message());
  return Error::success();
}

} // namespace

std::shared_ptr<Instrument> createCrashReproducer(std::string path) {
  return std::make_shared<CrashReproducer>(std::move(path));
}

} // namespace rabbet
