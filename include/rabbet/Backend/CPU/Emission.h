// From the LLVM dialect to machine code.

#ifndef RABBET_BACKEND_CPU_EMISSION_H
#define RABBET_BACKEND_CPU_EMISSION_H

#include "mlir/IR/BuiltinOps.h"

namespace rabbet::cpu {

enum class CodeFormat {
  SharedObject, ///< ELF that imports no symbol.
  LLVMIR,       ///< Text, after optimisation.
  Assembly,
};

/// Compiles what `tir-to-llvm` gave, for the module's host target. It leaves
/// the module as it is and reports errors on it. The result depends on nothing
/// but the module, and any number of threads may call this at once.
mlir::FailureOr<std::string> emitCode(mlir::ModuleOp module, CodeFormat format);

} // namespace rabbet::cpu

#endif // RABBET_BACKEND_CPU_EMISSION_H
