#include "rabbet/Support/Remarks.h"

#include "mlir/IR/Remarks.h"
#include "rabbet/Support/NodeLocation.h"

using namespace mlir;
using namespace rabbet;
using remark::detail::InFlightRemark;
using remark::detail::Remark;

static void report(InFlightRemark (*start)(Location, remark::RemarkOpts),
                   const Remarks &source, Location location,
                   Remarks::Text text) {
  InFlightRemark inFlight =
      start(location,
            remark::RemarkOpts::name(source.pass).category(source.category));
  if (!inFlight)
    return;
  std::string node = describeNode(location);
  inFlight << (node.empty() ? text() : node + ": " + text());
}

void Remarks::passed(Location location, Text text) const {
  report(remark::passed, *this, location, text);
}

void Remarks::missed(Location location, Text text) const {
  report(remark::missed, *this, location, text);
}

void Remarks::chose(Location location, Text text) const {
  report(remark::analysis, *this, location, text);
}

bool Remarks::areEnabled(MLIRContext *context) {
  return context->getRemarkEngine() != nullptr;
}

namespace {
class LineStreamer : public remark::detail::MLIRRemarkStreamerBase {
public:
  explicit LineStreamer(std::function<void(StringRef)> take)
      : take(std::move(take)) {}

  /// A plugin's pass may use MLIR's interface itself, and give other keys.
  void streamOptimizationRemark(const Remark &remark) override {
    std::string line = remark.getCombinedCategoryName().str();
    for (const Remark::Arg &part : remark.getArgs())
      line += ": " + (part.key == "Remark" ? "" : part.key + "=") + part.val;
    take(line);
  }

private:
  std::function<void(StringRef)> take;
};
} // namespace

void rabbet::startRemarks(MLIRContext &context,
                          std::function<void(StringRef)> take) {
  // MLIR applies `all` only to the kinds that have a filter of their own.
  remark::RemarkCategories every{".*", "", "", "", ""};
  (void)remark::enableOptimizationRemarks(
      context, std::make_unique<LineStreamer>(std::move(take)),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), every);
}

void rabbet::stopRemarks(MLIRContext &context) {
  context.setRemarkEngine(nullptr);
}
