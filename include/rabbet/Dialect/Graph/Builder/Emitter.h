// Builds `graph` ops from formulas, for importers and passes alike.

#ifndef RABBET_DIALECT_GRAPH_BUILDER_EMITTER_H
#define RABBET_DIALECT_GRAPH_BUILDER_EMITTER_H

#include "rabbet/Dialect/Graph/IR/Graph.h"

#include <functional>

namespace rabbet::graph {

inline mlir::Type getElementType(mlir::Value tensor) {
  return mlir::cast<mlir::ShapedType>(tensor.getType()).getElementType();
}

inline size_t getRank(mlir::Value tensor) {
  return mlir::cast<mlir::ShapedType>(tensor.getType()).getRank();
}

/// What `sizes` broadcast to, if they do: the greatest, or 0 if one is 0.
Size getCommonSize(llvm::ArrayRef<Size> sizes);

/// A tensor, or a number that takes the type of the tensor beside it.
struct Operand {
  Operand(mlir::Value tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  mlir::Value tensor;
  std::optional<double> number;
};

/// Builds the `graph` ops of one node, with NumPy's broadcasting. What does not
/// fit reports an error and gives null, and a null operand gives null silently,
/// so calls nest.
class Emitter {
public:
  using Value = mlir::Value;
  using Sizes = llvm::ArrayRef<Size>;

  /// What two symbolic sizes broadcast to. Each run checks both against it.
  using BroadcastRule = std::function<Size(const Size &, const Size &)>;

  /// Without a `rule`, sizes broadcast as `getCommonSize` says.
  Emitter(mlir::OpBuilder &builder, mlir::Location location,
          BroadcastRule rule = {})
      : builder(builder), location(location), rule(std::move(rule)) {}

  mlir::OpBuilder &getBuilder() const { return builder; }
  mlir::InFlightDiagnostic error() const { return mlir::emitError(location); }
  /// Reports an error, and gives the null that says so.
  Value refuse(const llvm::Twine &message) const;

  template <typename Op, typename... Args>
  Value build(Args &&...args) {
    return graph::build<Op>(builder, location, std::forward<Args>(args)...);
  }

  Value constant(mlir::ElementsAttr value);
  Value scalar(mlir::Type elementType, double value);
  /// An int64 tensor of the given `shape`.
  Value sizes(Sizes values, Sizes shape);
  /// Positions 0 to `count` along `axis`; the other axes have size 1.
  Value iota(const Size &count, size_t axis, size_t rank);

  template <typename Op>
  Value unary(Value input) {
    return elementwise(Op::getOperationName(), {input});
  }
  template <typename Op>
  Value binary(Operand lhs, Operand rhs) {
    return elementwise(Op::getOperationName(), {lhs, rhs});
  }
  Value add(Operand lhs, Operand rhs) { return binary<AddOp>(lhs, rhs); }
  Value sub(Operand lhs, Operand rhs) { return binary<SubOp>(lhs, rhs); }
  Value mul(Operand lhs, Operand rhs) { return binary<MulOp>(lhs, rhs); }
  Value div(Operand lhs, Operand rhs) { return binary<DivOp>(lhs, rhs); }
  Value min(Operand lhs, Operand rhs) { return binary<MinOp>(lhs, rhs); }
  Value max(Operand lhs, Operand rhs) { return binary<MaxOp>(lhs, rhs); }
  Value compare(Comparison comparison, Operand lhs, Operand rhs);
  Value select(Value condition, Operand ifTrue, Operand ifFalse);

  Value cast(Value input, mlir::Type elementType);
  /// Casts to the element type of `model`.
  Value castLike(Value input, Value model);
  /// Casts 16-bit floats to float32, so that a formula rounds only once.
  Value widen(Value input);

  Value reshape(Value input, Sizes shape);
  /// Adds leading axes of size 1.
  Value raiseRank(Value input, size_t rank);
  /// Drops `axes`, which have size 1.
  Value squeeze(Value input, llvm::ArrayRef<int64_t> axes);
  Value transpose(Value input, llvm::ArrayRef<int64_t> permutation);
  Value slice(Value input, size_t axis, const Size &start, const Size &size,
              int64_t step = 1);
  /// `axes` are in any order, and stay with size 1.
  Value reduce(Value input, Reduction reduction, llvm::ArrayRef<int64_t> axes);

  /// Repeats `input` to exactly `shape`.
  Value broadcast(Value input, Sizes shape);
  /// Makes `input` an elementwise operand for a result of `shape`: sizes of 1
  /// stay, and scalars.
  Value conform(Value input, Sizes shape);
  /// Lays one value for each channel of `data` along its axis 1.
  Value perChannel(Value values, Value data, llvm::StringRef what);
  /// The shape that `shapes` broadcast to.
  std::optional<Shape> unify(llvm::ArrayRef<Shape> shapes);

private:
  Size unifyAxis(Sizes lhs, Sizes rhs, size_t axis);
  Value elementwise(llvm::StringRef opName, llvm::ArrayRef<Operand> operands,
                    Value condition = {});
  std::optional<llvm::SmallVector<Value>>
  align(llvm::ArrayRef<Operand> operands, Value condition = {});

  mlir::OpBuilder &builder;
  mlir::Location location;
  BroadcastRule rule;
};

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_BUILDER_EMITTER_H
