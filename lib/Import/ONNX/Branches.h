// Two alternatives are built apart from the model. They then become the
// branches of a `graph.if`, or one of them becomes part of the model.

#ifndef RABBET_IMPORT_ONNX_BRANCHES_H
#define RABBET_IMPORT_ONNX_BRANCHES_H

#include "Passage.h"

namespace rabbet::onnx {

struct Arm {
  /// For `Symbols::Nesting`.
  mlir::Region region;
  NamedValues results;
};

/// Whether one result of a `graph.if` can stand for both.
bool canJoin(const NamedValue &lhs, const NamedValue &rhs,
             const Symbols &symbols);

/// Builds a `graph.if` of two arms whose results can all be joined, and which
/// made the symbols from `firstInner` on. Nothing after an error.
std::optional<NamedValues> joinArms(mlir::Location location, Emitter &emit,
                                    Symbols &symbols, size_t firstInner,
                                    mlir::Value condition, Arm &then,
                                    Arm &otherwise);

/// Moves the ops of `arm` to the builder's place.
void inlineArm(mlir::OpBuilder &builder, Arm &arm);

/// Makes a run fail with `message` unless `condition` is `wanted`. With a
/// `warning`, `warnOfRefusals` gives that if the check stays in the model.
mlir::LogicalResult requireFlag(mlir::Location location, Emitter &emit,
                                Symbols &symbols, mlir::Value condition,
                                bool wanted, const llvm::Twine &message,
                                const llvm::Twine &warning = "");

/// Counts the checks that `requireFlag` has left in `arm`. One within control
/// flow meets fewer runs, and counts for less.
double weighRefusals(Arm &arm);

void warnOfRefusals(mlir::Operation *function);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_BRANCHES_H
