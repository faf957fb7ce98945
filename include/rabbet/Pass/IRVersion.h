// Users store IR, and every later Rabbet must read it. So a module says which
// version of the format it has, and older ones are migrated as they are loaded.

#ifndef RABBET_PASS_IRVERSION_H
#define RABBET_PASS_IRVERSION_H

#include "mlir/IR/BuiltinOps.h"

namespace rabbet {

/// A module without it has version 1.
inline constexpr llvm::StringLiteral irVersionAttrName = "rabbet.version";

/// Marks a module that was just built as having today's version.
void setCurrentVersion(mlir::ModuleOp module);

/// Brings a module, which need not verify yet, to today's version. Emits an
/// error if a later Rabbet wrote it.
mlir::LogicalResult upgradeModule(mlir::ModuleOp module);

} // namespace rabbet

#endif // RABBET_PASS_IRVERSION_H
