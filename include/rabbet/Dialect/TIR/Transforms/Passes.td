#ifndef RABBET_DIALECT_TIR_TRANSFORMS_PASSES_TD
#define RABBET_DIALECT_TIR_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def MergeKernels : Pass<"tir-merge-kernels", "::mlir::ModuleOp"> {
  let summary = "Keeps one of each set of equal kernels, and none that is unused";
  let description = [{
    Names and locations do not count. Weights are arguments, so layers of the
    same shape share their code.
  }];
}

def PlanMemory : Pass<"tir-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Turns allocations into views of one arena";
  let description = [{
    Buffers that are never live together share memory, and each is aligned to
    64 bytes. They are packed, largest first, as if every symbol were 128. An
    offset is then the highest end of the buffers below: a constant for constant
    sizes, and arithmetic on the symbols otherwise.
  }];
  let dependentDialects = ["::rabbet::tir::TIRDialect"];
}

#endif // RABBET_DIALECT_TIR_TRANSFORMS_PASSES_TD
