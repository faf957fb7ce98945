#ifndef RABBET_DIALECT_TIR_IR_DEVICE_TD
#define RABBET_DIALECT_TIR_IR_DEVICE_TD

include "rabbet/Dialect/TIR/IR/TIRBase.td"

def TIR_DeviceBinaryOp : TIR_Op<"device_binary",
    [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "The code of all of a device's kernels, and who runs it";
  let description = [{
    Its name is the kind of the device. The runtime gives the blob to the named
    runtime module, which also holds that device's buffers.

    ```mlir
    tir.device_binary @npu runs_on "npu" from "install npu-runtime"
        blob dense_resource<w0> : tensor<512xi8>
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$runtime_module,
                       StrAttr:$how_to_get, ElementsAttr:$blob);
  let assemblyFormat = [{
    $sym_name `runs_on` $runtime_module `from` $how_to_get `blob` $blob attr-dict
  }];
  let hasVerifier = 1;
}

def TIR_LaunchOp : TIR_Op<"launch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Queues one of a device binary's kernels";
  let description = [{
    It stands in a kernel that is called with the device's buffers, and passes
    them on, with any sizes. A device runs what is queued in order, and the host
    does not wait for it. Nothing runs if there are no groups.

    ```mlir
    tir.launch @npu kernel 3 groups(%g, %c1, %c1) items(%c64, %c1, %c1)
        (%n, %x, %y : index, memref<?xf32>, memref<?xf32>)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$binary, I64Attr:$kernel,
      Index:$groups_x, Index:$groups_y, Index:$groups_z,
      Index:$items_x, Index:$items_y, Index:$items_z,
      Variadic<AnyTypeOf<[Index, TIR_Buffer]>>:$arguments);
  let assemblyFormat = [{
    $binary `kernel` $kernel
    `groups` `(` $groups_x `,` $groups_y `,` $groups_z `)`
    `items` `(` $items_x `,` $items_y `,` $items_z `)`
    (` ` `(` $arguments^ `:` type($arguments) `)`)? attr-dict
  }];
}

def TIR_CopyOp : TIR_Op<"copy"> {
  let summary = "Copies elements from the host to a device, or back";
  let description = [{
    The host's buffer can be used as soon as the op ends. A `lasting` source
    stays as it is until the run ends, so the host need not wait for the copy.

    ```mlir
    tir.copy lasting %x to %d[%n] : memref<?xf32> to memref<?xf32, "npu">
    ```
  }];
  let arguments = (ins Arg<TIR_AnyBuffer, "", [MemRead]>:$source,
      Arg<TIR_AnyBuffer, "", [MemWrite]>:$destination, Index:$length,
      UnitAttr:$lasting);
  let assemblyFormat = [{
    (`lasting` $lasting^)? $source `to` $destination `[` $length `]` attr-dict
    `:` type($source) `to` type($destination)
  }];
  let hasVerifier = 1;
}

def TIR_DeviceWeightOp : TIR_Op<"device_weight", [Pure]> {
  let summary = "A weight in a device's memory";
  let description = [{
    It is uploaded once, for all runs of all sessions on that device.

    ```mlir
    %d = tir.device_weight %w : memref<?xf32> to memref<?xf32, "npu">
    ```
  }];
  let arguments = (ins TIR_Buffer:$weight);
  let results = (outs TIR_DeviceBuffer:$result);
  let assemblyFormat = "$weight attr-dict `:` type($weight) `to` type($result)";
  let hasVerifier = 1;
}

def TIR_DeviceSlotOp : TIR_Op<"device_slot"> {
  let summary = "One of the session's allocations on a device";
  let description = [{
    The slot grows to hold that many elements, and what it held is lost. Buffers
    that are never live together share a slot.

    ```mlir
    %d = tir.device_slot 2 [%n] : memref<?xf32, "npu">
    ```
  }];
  let arguments = (ins I64Attr:$slot, Index:$length);
  let results = (outs TIR_DeviceBuffer:$result);
  let assemblyFormat = "$slot ` ` `[` $length `]` attr-dict `:` type($result)";
}

#endif // RABBET_DIALECT_TIR_IR_DEVICE_TD
