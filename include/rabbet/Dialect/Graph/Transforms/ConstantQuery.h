#ifndef RABBET_DIALECT_GRAPH_TRANSFORMS_CONSTANTQUERY_H
#define RABBET_DIALECT_GRAPH_TRANSFORMS_CONSTANTQUERY_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace rabbet::graph {

/// Tells which values can be computed while compiling. Answers are remembered,
/// so asking about every value takes linear time.
class ConstantQuery {
public:
  /// Whether `value` depends on no input and on no symbolic size.
  bool isConstant(mlir::Value value);

  /// Must be called when an op is erased, since its address may be reused.
  void forget(mlir::Operation *op) { answers.erase(op); }

private:
  llvm::DenseMap<mlir::Operation *, bool> answers;
};

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_TRANSFORMS_CONSTANTQUERY_H
