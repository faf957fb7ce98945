// A model with random ops stays a pure function: they hash keys that differ
// from run to run, and that the model takes as one more argument.

#ifndef RABBET_SUPPORT_RANDOMKEYS_H
#define RABBET_SUPPORT_RANDOMKEYS_H

#include "mlir/IR/BuiltinTypes.h"

namespace rabbet {

/// Marks that argument, of the model and then of the host function. It is none
/// of the user's inputs: the runtime gives it an `abi::RandomKeys`.
inline constexpr llvm::StringLiteral randomKeysAttrName = "rabbet.random_keys";

inline mlir::RankedTensorType getRandomKeysType(mlir::MLIRContext *context) {
  return mlir::RankedTensorType::get(
      {2}, mlir::IntegerType::get(context, 64, mlir::IntegerType::Unsigned));
}

} // namespace rabbet

#endif // RABBET_SUPPORT_RANDOMKEYS_H
