// The pass that has each codegen compile its regions.

#ifndef RABBET_TARGET_COMPILEREGIONS_H
#define RABBET_TARGET_COMPILEREGIONS_H

#include "rabbet/Target/TargetRegistry.h"

namespace mlir {
class Pass;
} // namespace mlir

namespace rabbet {

inline constexpr llvm::StringRef compileRegionsPassName = "tir-compile-regions";

/// The registry must outlive it.
std::unique_ptr<mlir::Pass>
createCompileRegionsPass(const TargetRegistry &registry);

} // namespace rabbet

#endif // RABBET_TARGET_COMPILEREGIONS_H
