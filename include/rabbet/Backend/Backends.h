// The one place through which the core reaches the back ends.

#ifndef RABBET_BACKEND_BACKENDS_H
#define RABBET_BACKEND_BACKENDS_H

#include "rabbet/Pass/PassTable.h"
#include "rabbet/Target/TargetRegistry.h"

namespace rabbet {

/// Adds the passes of the built-in back ends to MLIR's registry; call it once.
void registerBackendPasses();

/// Adds their passes and kinds, the default host first.
void addBackends(PassTable &passes, TargetRegistry &targets);

} // namespace rabbet

#endif // RABBET_BACKEND_BACKENDS_H
