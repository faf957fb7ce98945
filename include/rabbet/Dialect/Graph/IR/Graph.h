#ifndef RABBET_DIALECT_GRAPH_IR_GRAPH_H
#define RABBET_DIALECT_GRAPH_IR_GRAPH_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "rabbet/Dialect/Graph/IR/OpLayouts.h"
#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"

namespace rabbet::graph {

/// The model's function, and the attribute that names its inputs and outputs.
inline constexpr llvm::StringLiteral entryName = "main";
inline constexpr llvm::StringLiteral nameAttrName = "graph.name";

enum class FusionKind {
  /// Has no operands.
  Source,
  /// An element follows from the operands' elements at its position.
  Elementwise,
  /// Keeps the elements and their order, so needs no kernel.
  Reshape,
  /// Moves each element to one new position.
  Permutation,
  /// An element is the operand's, at a position that is linear in its own.
  View,
  /// An element is the operand's, at a position that takes work to find.
  Lookup,
  /// Has loops of its own, and so decides those of its kernel.
  Anchor,
};

/// How an op reads an operand, and so which producers can join its kernel.
enum class OperandUse {
  /// Each element about once: any producer but an anchor.
  Once,
  /// Each element many times: only producers that compute nothing.
  Repeated,
  /// Like `Once`, but ahead of the rest, so constant producers join too.
  Packed,
  /// The operand may be far larger than all else, so it is computed anew from
  /// smaller values, even if it has other users.
  Recomputed,
};

/// When mixed precision gives an op the low type, unless the user says.
enum class PrecisionRule {
  /// Always: it reads weights, and sums in a type of its own.
  Low,
  /// If it looks rows up in a constant table; otherwise as `FollowsNeighbours`.
  LowIfTable,
  /// If its operands are low.
  Follows,
  /// If its operands are low, and not all of its users are wide.
  FollowsNeighbours,
  /// Never: it needs the range or the digits.
  Keeps,
  /// Never, and nor do the ops that compute its operand, whose absolute error
  /// counts however large it is.
  KeepsOperand,
};

/// Marks an anchor that changes its result in place, and so has no epilogue.
template <typename Op>
struct RevisitsResult : mlir::OpTrait::TraitBase<Op, RevisitsResult> {};

} // namespace rabbet::graph

#include "rabbet/Dialect/Graph/IR/GraphDialect.h.inc"
#include "rabbet/Dialect/Graph/IR/GraphEnums.h.inc"
#include "rabbet/Dialect/Graph/IR/GraphInterfaces.h.inc"

namespace rabbet::graph::detail {
struct SizesAttrStorage;
} // namespace rabbet::graph::detail

#define GET_ATTRDEF_CLASSES
#include "rabbet/Dialect/Graph/IR/GraphAttributes.h.inc"

#define GET_OP_CLASSES
#include "rabbet/Dialect/Graph/IR/GraphOps.h.inc"

namespace rabbet::graph {

/// Returns the result of a new op, typed by its shape function; or erases the
/// op, emits an error and returns null.
mlir::Value finishOp(mlir::OpBuilder &builder, mlir::OperationState &state);

/// Builds an op that takes something from its result's type: a reshape, a
/// broadcast, a cast or a source. Null, with an error, if `args` do not fit.
template <typename Op, typename... Args>
mlir::Value buildAs(mlir::OpBuilder &builder, mlir::Location location,
                    mlir::Type type, Args &&...args) {
  mlir::OperationState state(location, Op::getOperationName());
  Op::build(builder, state, type, std::forward<Args>(args)...);
  return finishOp(builder, state);
}

/// Builds any other op. Null, with an error, if `args` do not fit.
template <typename Op, typename... Args>
mlir::Value build(mlir::OpBuilder &builder, mlir::Location location,
                  Args &&...args) {
  return buildAs<Op>(builder, location, builder.getNoneType(),
                     std::forward<Args>(args)...);
}

/// A constant of rank 0.
mlir::Value buildScalar(mlir::OpBuilder &builder, mlir::Location location,
                        mlir::Type elementType, double value);

/// `input` itself if it has that shape already.
mlir::Value buildReshape(mlir::OpBuilder &builder, mlir::Location location,
                         mlir::Value input, llvm::ArrayRef<Size> shape);

/// The element of a constant whose elements are all equal; null otherwise.
mlir::TypedAttr getSplatValue(mlir::Value tensor);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_GRAPH_H
