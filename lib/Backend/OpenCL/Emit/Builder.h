// Rewrites a kernel in place, and calls OpenCL's built-in functions.

#ifndef RABBET_LIB_BACKEND_OPENCL_EMIT_BUILDER_H
#define RABBET_LIB_BACKEND_OPENCL_EMIT_BUILDER_H

#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::opencl {

/// The memory spaces of buffers, numbered as LLVM's SPIR-V back end does.
enum Space : unsigned { Private = 0, Global = 1, Local = 3 };

Space getSpace(mlir::Value buffer);

/// Every buffer and array starts on a multiple of this many bytes.
inline constexpr int64_t bufferAlignment = 64;

/// 1 for a scalar.
int64_t getLaneCount(mlir::Type type);

/// A scalar or a vector like `type`, of other elements.
mlir::Type withElement(mlir::Type type, mlir::Type elementType);

/// A load or a store, of a scalar or a vector.
struct Access {
  static std::optional<Access> of(mlir::Operation *op);

  mlir::Value buffer;
  mlir::Value index;
  /// Null for a load.
  mlir::Value stored;
  mlir::Type type;
  /// In bytes, if more is known than that of an element.
  int64_t alignment = 0;
};

bool isOnlyRead(mlir::Value buffer);

/// The name, as OpenCL C spells it, of the built-in that `call` calls.
llvm::StringRef getBuiltinName(mlir::func::CallOp call);

class Builder : public tir::Emitter {
public:
  explicit Builder(mlir::func::FuncOp kernel);

  /// Moves to just before `op`, and takes its location.
  void moveTo(mlir::Operation *op);

  /// Erases `op`. Its result, if it has one, becomes `value`.
  void replace(mlir::Operation *op, mlir::Value value = nullptr);

  /// Replaces each op of the kernel for which `expand` gives a value.
  void expandEach(llvm::function_ref<mlir::Value(mlir::Operation *)> expand);

  /// A buffer and the index that follows it in `arguments` are one pointer.
  /// A null `result` is `void`.
  mlir::Value callBuiltin(const llvm::Twine &name, mlir::Type result,
                          mlir::ValueRange arguments);

  /// Truncates or extends an integer, or a vector of them.
  mlir::Value resize(mlir::Value value, mlir::Type type, bool isSigned = true);

  mlir::Value getLane(mlir::Value vector, int64_t lane);
  tir::Values getLanes(mlir::Value vector);
  mlir::Value makeVector(mlir::ValueRange lanes);
  /// Picks the lane whose number is `lane`, of any integer type.
  mlir::Value chooseLane(mlir::Value vector, mlir::Value lane);

private:
  mlir::func::FuncOp kernel;
};

/// Changes the type of each value in `kernel` whose elements are `from`. The
/// caller mends the ops that this makes invalid.
void retype(mlir::func::FuncOp kernel, mlir::Type from, mlir::Type to);

/// Makes the kernel's type agree with the arguments of its body.
void updateSignature(mlir::func::FuncOp kernel);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_EMIT_BUILDER_H
