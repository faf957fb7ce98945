// Checks `mtriple`, `mcpu` and `mattr`, and fills in what was left out.

#ifndef RABBET_LIB_BACKEND_CPU_TARGETRESOLUTION_H
#define RABBET_LIB_BACKEND_CPU_TARGETRESOLUTION_H

#include "rabbet/Target/Target.h"

namespace rabbet::cpu {

/// Afterwards the three describe the same CPU on any machine: its features are
/// those of `mcpu`, changed by `mattr` in order.
llvm::Error resolveTarget(Target &target);

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_TARGETRESOLUTION_H
