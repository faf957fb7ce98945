// RUN: rabbet-opt %mock %s --split-input-file --tir-set-targets=targets=mock --tir-compile-regions --verify-diagnostics --mlir-elide-resource-strings-if-larger=0 | FileCheck %s

#mock = #tir.target<"mock", {}>

func.func private @sum(%x: tensor<2x2xui8>, %w: tensor<2x2xui8>) -> tensor<2x2xui8>
    attributes {tir.target = #mock} {
  %y = graph.add %x, %w : tensor<2x2xui8>, tensor<2x2xui8> -> tensor<2x2xui8>
  return %y : tensor<2x2xui8>
}

func.func private @unused(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tir.target = #mock} {
  return %x : tensor<2xf32>
}

// Each call gets its own blob. A weight, though flat and signless, is bound
// and leaves the call.
// CHECK:      tir.compiled_region @[[COPY:sum_[0-9]+]] : (tensor<2x2xui8>, tensor<2x2xui8>) -> tensor<2x2xui8>
// CHECK-NEXT: tir.compiled_region @sum : (tensor<2x2xui8>) -> tensor<2x2xui8> runs_on "mock" from "build Rabbet's tests"
// CHECK-NEXT: func.func @main(%[[X:[^:]+]]:
// CHECK-NOT:    tir.weight
// CHECK:        tir.library_call @sum[%c2, %c2, %c2, %c2] ins(%[[X]] : memref<?xi8>)
// CHECK:        tir.library_call @[[COPY]][
func.func @main(%x: memref<?xi8>, %y: memref<?xi8>, %z: memref<?xi8>) {
  %c2 = arith.constant 2 : index
  %w = tir.weight dense<[1, 2, 3, -1]> : tensor<4xi8> as memref<?xi8>
  tir.library_call @sum[%c2, %c2, %c2, %c2, %c2, %c2]
      ins(%x, %w : memref<?xi8>, memref<?xi8>) outs(%y : memref<?xi8>)
  tir.library_call @sum[%c2, %c2, %c2, %c2, %c2, %c2]
      ins(%x, %y : memref<?xi8>, memref<?xi8>) outs(%z : memref<?xi8>)
  return
}

// -----

// expected-error @+1 {{the region @other is for 'acme', which is not a codegen among the module's targets}}
func.func private @other(%x: tensor<f32>) -> tensor<f32>
    attributes {tir.target = #tir.target<"acme", {}>} {
  return %x : tensor<f32>
}

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  tir.library_call @other ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
