// Edits of a graph that let a run show what happens inside it.

#ifndef RABBET_LIB_COMPILER_PRECISION_PROBES_H
#define RABBET_LIB_COMPILER_PRECISION_PROBES_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace rabbet::precision {

/// An `f32` value of the model: an input, what a branch or a loop passes on, or
/// what an op computes.
struct Probe {
  /// Empty unless an op computes it.
  std::string node, opType;

  /// Whether the op goes low only if its operands are.
  bool follows = false;

  /// The probes that bound the operands which go low with the op.
  llvm::SmallVector<size_t> operands;
};

/// Adds an output for each probe, after the model's own, in program order.
std::vector<Probe> addProbes(mlir::ModuleOp module);

/// A low node together with those that follow it.
struct Switch {
  std::string node;
  /// A boolean of rank 0.
  std::string input;
};

/// Adds an input for each switch, after the model's own. While it is true, the
/// values of its nodes are rounded to their type in `lowNodes`. So one compile
/// serves to measure what every node does to the outputs.
std::vector<Switch> addSwitches(mlir::ModuleOp module,
                                const llvm::StringMap<std::string> &lowNodes);

} // namespace rabbet::precision

#endif // RABBET_LIB_COMPILER_PRECISION_PROBES_H
