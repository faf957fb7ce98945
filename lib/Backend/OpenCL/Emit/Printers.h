// The two forms of a module of legalised kernels.

#ifndef RABBET_LIB_BACKEND_OPENCL_EMIT_PRINTERS_H
#define RABBET_LIB_BACKEND_OPENCL_EMIT_PRINTERS_H

#include "Legalize.h"

namespace rabbet::opencl {

/// OpenCL C 1.2.
std::string printSource(mlir::ModuleOp kernels, Abilities abilities);

/// A SPIR-V 1.2 module. This uses `kernels` up.
mlir::FailureOr<std::string> compileToSpirv(mlir::ModuleOp kernels,
                                            Abilities abilities);

/// Adds what `compileToSpirv` needs.
void registerTranslations(mlir::DialectRegistry &registry);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_EMIT_PRINTERS_H
