#include "RemarkPrinter.h"

#include "mlir/IR/Operation.h"
#include "rabbet/Base/Text.h"
#include "rabbet/Support/Remarks.h"

using namespace llvm;

namespace rabbet::cli {
namespace {

class RemarkPrinter : public Instrument {
public:
  RemarkPrinter(Regex filter, TextSink print)
      : filter(std::move(filter)), print(std::move(print)) {}

  Error beforePass(const PassRun &run) override {
    if (run.depth == 0)
      startRemarks(*run.op->getContext(), [lines = lines](StringRef line) {
        lines->push_back(runtime::escapeControls(line));
      });
    return Error::success();
  }

  Error afterPass(const PassRun &run) override {
    if (run.depth != 0)
      return Error::success();
    stopRemarks(*run.op->getContext());
    for (const std::string &line : std::exchange(*lines, {}))
      if (filter.match(line))
        print(line + "\n");
    return Error::success();
  }

  Error passFailed(const PassRun &run) override { return afterPass(run); }

private:
  Regex filter;
  TextSink print;
  /// The running pass's remarks. MLIR's context shares them, since it may
  /// outlive this instrument after another one's error has skipped `afterPass`.
  std::shared_ptr<std::vector<std::string>> lines =
      std::make_shared<std::vector<std::string>>();
};

} // namespace

std::shared_ptr<Instrument> createRemarkPrinter(Regex filter, TextSink print) {
  return std::make_shared<RemarkPrinter>(std::move(filter), std::move(print));
}

} // namespace rabbet::cli
