#ifndef RABBET_CONVERSION_PASSES_TD
#define RABBET_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def TIRToLLVM : Pass<"tir-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lowers host functions and CPU kernels to the LLVM dialect";
  let description = [{
    `@main` becomes the artifact's entry function, `rabbet_main`. Its size
    arithmetic saturates, so that an overflow ends as a refused allocation.
    Kernels and the bodies of `tir.tasks` become functions of bare `noalias`
    pointers, and reach the runtime only through its table of functions.

    Weights get offsets in one section, in the order of their first use, and
    stay on the module as `tir.weights`. `tir.steps` lists each call's kernel
    and source nodes, for profiles.
  }];
}

#endif // RABBET_CONVERSION_PASSES_TD
