// The standard pipeline as a list of places for steps, and how far a module has
// come in it.

#ifndef RABBET_LIB_PIPELINE_SLOTS_H
#define RABBET_LIB_PIPELINE_SLOTS_H

#include "rabbet/Pipeline/Builder.h"

namespace rabbet {

/// The core's steps that other code refers to.
inline constexpr llvm::StringLiteral layoutPassName = "graph-convert-layout";
inline constexpr llvm::StringLiteral fusePassName = "graph-fuse";
inline constexpr llvm::StringLiteral toTIRPassName = "graph-to-tir";
inline constexpr llvm::StringLiteral toLLVMPassName = "tir-to-llvm";

struct Slot {
  enum class Origin {
    /// The core or a hook has put the step there.
    Standard,
    /// The user asks for the step. It runs even if the module has passed this
    /// place, as long as that is still a graph of single ops.
    Requested,
    /// The user could ask for the step, and may have in an earlier compile.
    NotRequested,
  };

  PipelineStep step;
  Origin origin = Origin::Standard;
};

/// How many of `slots` lie behind `module`. Fails if it has passed a step that
/// runs at every level without having been through it.
llvm::Expected<size_t> countPassedSlots(llvm::ArrayRef<Slot> slots,
                                        mlir::ModuleOp module,
                                        const PassContext &context);

} // namespace rabbet

#endif // RABBET_LIB_PIPELINE_SLOTS_H
