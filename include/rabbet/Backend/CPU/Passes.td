#ifndef RABBET_BACKEND_CPU_PASSES_TD
#define RABBET_BACKEND_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def EvaluateConstants : Pass<"tir-evaluate-constants", "::mlir::ModuleOp"> {
  let summary = "Runs the calls that depend on no input, and keeps their results";
  let description = [{
    A call of constant sizes whose inputs are all weights is compiled for this
    machine and run, and its results become weights. This is how batch norms are
    folded and weights are packed, for any target. Data is freed as soon as
    nothing refers to it.

    A call stays if it writes one of the model's outputs, if it fails a check, or
    if its results exceed 16 times its inputs plus 1 MiB.
  }];
}

def ExpandMath : Pass<"tir-cpu-expand-math", "::rabbet::tir::KernelOp"> {
  let summary = "Replaces with arithmetic whatever would call a library";
  let description = [{
    Generated code imports no symbol, so `exp`, `log`, `powf`, `tanh`, `erf`,
    `sin`, `cos` and `remf` are expanded in place, for scalars and vectors of f32
    and f64. So are rounding and conversions of 16-bit floats where the target has
    no instruction for them. On x86, a minimum or maximum with a constant becomes
    the compare and select that make one instruction.
  }];
}

#endif // RABBET_BACKEND_CPU_PASSES_TD
