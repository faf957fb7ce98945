// A part of a model as a model of its own, which can be compiled and timed.

#ifndef RABBET_LIB_MEASURE_CANDIDATE_H
#define RABBET_LIB_MEASURE_CANDIDATE_H

#include "mlir/IR/BuiltinOps.h"
#include "rabbet/Dialect/Graph/Transforms/PlacementPlan.h"
#include "rabbet/Measure/Timing.h"

namespace rabbet::measure {

struct Candidate {
  /// With its weights. Each compile parses it into a context of its own.
  std::string bytecode;
  SymbolValues sizes;

  static Candidate getWhole(mlir::ModuleOp module, const SymbolValues &sizes);

  /// Of consecutive layers. Its inputs and outputs are the tensors that cross
  /// their borders, in the model's own types and layouts, so a target's
  /// conversions are part of its time.
  static Candidate extract(mlir::func::FuncOp model,
                           llvm::ArrayRef<graph::Layer> layers,
                           const SymbolValues &sizes);
};

/// Text that is equal for modules that differ only in names, reasons and the
/// values of weights, and so take the same time.
std::string describeStructure(mlir::ModuleOp module);

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_CANDIDATE_H
