// The device code of a module, for people and for other tools.

#ifndef RABBET_LIB_BACKEND_OPENCL_EMIT_LISTINGS_H
#define RABBET_LIB_BACKEND_OPENCL_EMIT_LISTINGS_H

#include "../Program.h"
#include "mlir/IR/BuiltinOps.h"

namespace rabbet::opencl {

/// One file of OpenCL C, in which the preprocessor chooses among the codes.
std::string listSource(const Program &program);

/// The binary module of the best code.
std::string listSpirv(const Program &program);

/// Applies one of those to the program of a module that has been through
/// `tir-to-llvm`. The text is empty if there is no device code.
mlir::FailureOr<std::string> listModule(mlir::ModuleOp module,
                                        std::string (*list)(const Program &));

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_EMIT_LISTINGS_H
