#ifndef RABBET_DIALECT_TIR_IR_KERNEL_TD
#define RABBET_DIALECT_TIR_IR_KERNEL_TD

include "rabbet/Dialect/TIR/IR/TIRBase.td"

def TIR_KernelOp : TIR_Op<"kernel", [FunctionOpInterface, IsolatedFromAbove,
    SingleBlock, NoTerminator, AutomaticAllocationScope]> {
  let summary = "A function of sizes and buffers, isolated from the host";
  let description = [{
    ```mlir
    tir.kernel @copy(%n: index, %x: memref<?xf32>, %y: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.parallel (%i) = (%c0) to (%n) step (%c1) {
        %element = memref.load %x[%i] : memref<?xf32>
        memref.store %element, %y[%i] : memref<?xf32>
      }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::llvm::StringRef":$name)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Block *getBody() { return &getRegion().front(); }
    /// Adds an argument, to the body and to the type.
    ::mlir::BlockArgument addArgument(unsigned index, ::mlir::Type type);

    ::mlir::Region *getCallableRegion() { return &getRegion(); }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() {
      return getFunctionType().getInputs();
    }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return {}; }
  }];
}

def TIR_TasksOp : TIR_Op<"tasks", [RecursiveMemoryEffects, SingleBlock,
    NoTerminator, HasParent<"KernelOp">]> {
  let summary = "Independent tasks, shared among the host's threads";
  let description = [{
    The body gets a task's number and its thread's scratch memory, which keeps
    what that thread's last task left there. Its first 64 bytes start as zero.

    ```mlir
    tir.tasks %count scratch %bytes {
    ^bb0(%task: index, %scratch: memref<?xi8>):
    }
    ```
  }];
  let arguments = (ins Index:$count, Index:$scratch_bytes);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::Value":$count, "::mlir::Value":$scratchBytes)>
  ];
  let assemblyFormat = "$count `scratch` $scratch_bytes attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getTask() { return getBody()->getArgument(0); }
    ::mlir::Value getScratch() { return getBody()->getArgument(1); }
  }];
}

def TIR_ThreadsOp : TIR_Op<"threads", [Pure]> {
  let summary = "How many threads share tasks; at least 1";
  let description = [{
    ```mlir
    %threads = tir.threads
    ```
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // RABBET_DIALECT_TIR_IR_KERNEL_TD
