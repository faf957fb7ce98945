#ifndef RABBET_LIB_BACKEND_CPU_LINKING_H
#define RABBET_LIB_BACKEND_CPU_LINKING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace rabbet::cpu {

/// Links ELF objects into a shared object, in this process. It is
/// an error if they need a symbol that none of them defines.
llvm::Expected<std::string>
linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_LINKING_H
