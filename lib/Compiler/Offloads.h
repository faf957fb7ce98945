// The driver's part in placement: `--place` and `--dump-offloads`.

#ifndef RABBET_LIB_COMPILER_OFFLOADS_H
#define RABBET_LIB_COMPILER_OFFLOADS_H

#include "rabbet/Compiler/Compile.h"

namespace rabbet {

/// Gives `graph-place` the pins. A pipeline without codegens gains the passes
/// that check pins, and any targets on the ops of `module`, which may be null.
llvm::Error addPlacementSteps(mlir::ModuleOp module,
                              const CompileOptions &options,
                              Pipeline &pipeline);

/// How many nodes each target has, and then a line for each node.
std::string describeOffloads(const runtime::Description &description,
                             const Targets &targets);

} // namespace rabbet

#endif // RABBET_LIB_COMPILER_OFFLOADS_H
