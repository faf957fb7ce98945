#ifndef RABBET_LIB_BACKEND_LLVMTARGETS_H
#define RABBET_LIB_BACKEND_LLVMTARGETS_H

#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace rabbet {

/// Comes before any look-up of an LLVM target. lld registers all of these when
/// it first runs, which would race with a thread that is looking one up.
inline void registerLLVMTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
}

} // namespace rabbet

#endif // RABBET_LIB_BACKEND_LLVMTARGETS_H
