#include "rabbet/Support/Cancellation.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectInterface.h"

using namespace mlir;

namespace {
/// An interface of the builtin dialect is how a context can carry a value.
struct CancellationCheck : DialectInterface::Base<CancellationCheck> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CancellationCheck)

  CancellationCheck(Dialect *dialect, std::function<bool()> isCancelled)
      : Base(dialect), isCancelled(std::move(isCancelled)) {}

  std::function<bool()> isCancelled;
};
} // namespace

void rabbet::setCancellationCheck(MLIRContext &context,
                                  std::function<bool()> isCancelled) {
  context.getLoadedDialect<BuiltinDialect>()->addInterface<CancellationCheck>(
      std::move(isCancelled));
}

bool rabbet::isCancelled(MLIRContext &context) {
  auto *check = context.getLoadedDialect<BuiltinDialect>()
                    ->getRegisteredInterface<CancellationCheck>();
  return check && check->isCancelled();
}

LogicalResult rabbet::checkNotCancelled(Location location) {
  if (isCancelled(*location.getContext()))
    return emitError(location, "the compile was cancelled");
  return success();
}
