// Decides which ops take the low type. It changes nothing.

#ifndef RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_PRECISIONCHOICE_H
#define RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_PRECISIONCHOICE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/Selector.h"

namespace rabbet::graph {

struct PrecisionRequest {
  mlir::FloatType lowType;

  /// The ops that are forced low. If empty, those whose rule is `Low`.
  std::vector<OpName> ops;

  std::vector<Selector> keep;

  /// Why calibration kept each of these nodes wide.
  std::map<std::string, std::string, std::less<>> planned;
};

struct PrecisionChoice {
  bool isLow = false;
  std::string reason;
};

/// One for each `f32` op that runs with the model.
using PrecisionChoices = llvm::DenseMap<mlir::Operation *, PrecisionChoice>;

PrecisionChoices choosePrecision(mlir::func::FuncOp function,
                                 const PrecisionRequest &request);

/// Whether `operand` takes the low type when its op does.
bool goesLowWithOwner(mlir::OpOperand &operand);

} // namespace rabbet::graph

#endif // RABBET_LIB_DIALECT_GRAPH_TRANSFORMS_PRECISIONCHOICE_H
