#include "rabbet/Pass/IRVersion.h"

using namespace mlir;

/// Rewrites a module of one version into the next.
using Migration = void (*)(ModuleOp);

/// The first takes version 1 to version 2, and so on. A change that gives
/// stored IR another meaning, or none, adds one.
static constexpr std::array<Migration, 0> migrations{};
static constexpr int64_t currentVersion = 1 + std::ssize(migrations);

void rabbet::setCurrentVersion(ModuleOp module) {
  module->setAttr(irVersionAttrName,
                  Builder(module).getI64IntegerAttr(currentVersion));
}

LogicalResult rabbet::upgradeModule(ModuleOp module) {
  int64_t version = 1;
  if (Attribute stated = module->getAttr(irVersionAttrName)) {
    auto number = dyn_cast<IntegerAttr>(stated);
    version = number ? number.getValue().trySExtValue().value_or(0) : 0;
    if (version < 1)
      return emitError(module.getLoc())
             << "'" << irVersionAttrName << "' is a number from 1 on, not "
             << stated;
  }
  if (version > currentVersion)
    return emitError(module.getLoc())
           << "the IR has version " << version
           << ", and this Rabbet reads up to " << currentVersion
           << "; update Rabbet, or import the model again";
  for (Migration migrate : llvm::drop_begin(migrations, version - 1)) {
    migrate(module);
    setCurrentVersion(module);
  }
  return success();
}
