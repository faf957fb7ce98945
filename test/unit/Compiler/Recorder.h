#ifndef RABBET_TEST_UNIT_COMPILER_RECORDER_H
#define RABBET_TEST_UNIT_COMPILER_RECORDER_H

#include "rabbet/Pass/Instrument.h"
#include "rabbet/Support/Errors.h"

namespace rabbet {

using Log = std::vector<std::string>;

/// Logs each callback as "NAME CALLBACK [PASS]".
class Recorder : public Instrument {
public:
  Recorder(std::string name, Log &log) : name(std::move(name)), log(log) {}

  llvm::Error enter() override { return note("enter"); }
  llvm::Error exit() override { return note("exit"); }
  llvm::Error beforePass(const PassRun &run) override {
    return note("before " + run.name.str());
  }
  llvm::Error afterPass(const PassRun &run) override {
    return note("after " + run.name.str());
  }
  llvm::Error passFailed(const PassRun &run) override {
    return note("failed " + run.name.str());
  }
  llvm::Expected<bool> shouldRun(const PassRun &run) override {
    if (llvm::Error error = note("ask " + run.name.str()))
      return error;
    return allows;
  }

  /// The callback that fails, as in "before cse".
  std::string failsAt;
  bool allows = true;

private:
  llvm::Error note(const std::string &event) {
    log.push_back(name + " " + event);
    return event == failsAt ? makeError(name + " gave up")
                            : llvm::Error::success();
  }

  std::string name;
  Log &log;
};

} // namespace rabbet

#endif // RABBET_TEST_UNIT_COMPILER_RECORDER_H
