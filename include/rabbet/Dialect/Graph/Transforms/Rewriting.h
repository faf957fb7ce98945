// Runs rewrite patterns on a graph without losing the names of its nodes.

#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_REWRITING_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_REWRITING_H

#include "mlir/IR/PatternMatch.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/ConstantQuery.h"

namespace rabbet::graph {

/// Patterns that are plain functions of an op, or of an op interface. They are
/// applied together with the dialect's folds and canonical forms.
class Rewrites {
public:
  explicit Rewrites(mlir::MLIRContext *context) : context(context) {}

  template <typename Op>
  void add(mlir::LogicalResult (*function)(Op, mlir::PatternRewriter &)) {
    addStep<Op>([=](Op op, mlir::PatternRewriter &rewriter, ConstantQuery &) {
      return function(op, rewriter);
    });
  }

  template <typename Op>
  void add(mlir::LogicalResult (*function)(Op, mlir::PatternRewriter &,
                                           ConstantQuery &)) {
    addStep<Op>(function);
  }

  /// Rewrites what is nested in `root`, merging equal ops, until nothing
  /// changes. An op that takes another's place takes its location too.
  void apply(mlir::Operation *root) const;

private:
  class Pattern;

  /// `function` gets the ops called `opName`, or else those with `interface`.
  struct Step {
    llvm::StringRef opName;
    mlir::TypeID interface;
    std::function<mlir::LogicalResult(mlir::Operation *,
                                      mlir::PatternRewriter &, ConstantQuery &)>
        function;
  };

  template <typename Op, typename Function>
  void addStep(Function function) {
    Step &step = steps.emplace_back();
    if constexpr (requires { Op::getOperationName(); })
      step.opName = Op::getOperationName();
    else
      step.interface = Op::getInterfaceID();
    step.function = [=](mlir::Operation *op, mlir::PatternRewriter &rewriter,
                        ConstantQuery &constants) {
      return function(llvm::cast<Op>(op), rewriter, constants);
    };
  }

  mlir::MLIRContext *context;
  llvm::SmallVector<Step, 0> steps;
};

/// The fused locations of the ops that compute `result` from `inputs` and from
/// literals, producers first.
mlir::Location getLocationBetween(mlir::ValueRange inputs, mlir::Value result);

/// The value of a float constant whose elements are all equal.
std::optional<double> getFloatSplat(mlir::Value tensor);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_REWRITING_H
