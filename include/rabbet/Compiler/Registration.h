// Everything that Rabbet's tools know without a plugin.

#ifndef RABBET_COMPILER_REGISTRATION_H
#define RABBET_COMPILER_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace rabbet {

void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

} // namespace rabbet

#endif // RABBET_COMPILER_REGISTRATION_H
