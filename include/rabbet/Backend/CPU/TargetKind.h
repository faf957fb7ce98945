// The kind `llvm`: native code for a CPU.

#ifndef RABBET_BACKEND_CPU_TARGETKIND_H
#define RABBET_BACKEND_CPU_TARGETKIND_H

#include "rabbet/Target/TargetKind.h"

namespace rabbet::cpu {

TargetKind getTargetKind();

} // namespace rabbet::cpu

#endif // RABBET_BACKEND_CPU_TARGETKIND_H
