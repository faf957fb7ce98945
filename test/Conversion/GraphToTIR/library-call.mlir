// RUN: rabbet-opt %s --split-input-file --graph-to-tir --canonicalize --verify-diagnostics | FileCheck %s

!rows = tensor<?x4xf32, #graph.sizes<n>>

func.func private @acme_0(%x: !rows, %w: tensor<4x4xf32>) -> (!rows, !rows)
    attributes {tir.target = #tir.target<"acme", {}>} {
  %product = graph.matmul %x, %w : !rows, tensor<4x4xf32> -> !rows
  %positive = graph.relu %product : !rows
  return %product, %positive : !rows, !rows
}

// One result is written straight to an output, and the other to a temporary.
// CHECK:       func.func private @acme_0
// CHECK-LABEL: func.func @main(
// CHECK-SAME:    %[[N:[^:]+]]: index, %[[X:[^:]+]]: memref<?xf32>
// CHECK:         %[[OUT:.+]] = tir.output 0
// CHECK:         %[[W:.+]] = tir.weight
// CHECK:         %[[TEMP:.+]] = memref.alloc
// CHECK:         tir.library_call @acme_0[%[[N]], %c4, %c4, %c4, %[[N]], %c4, %[[N]], %c4]
// CHECK-SAME:      ins(%[[X]], %[[W]] : {{.*}}) outs(%[[OUT]], %[[TEMP]] : {{.*}}) flops
// CHECK:         tir.call @exp{{.*}} ins(%[[TEMP]] :
func.func @main(%x: !rows) -> (!rows, !rows) {
  %w = graph.constant dense<2.0> : tensor<4x4xf32>
  %y:2 = call @acme_0(%x, %w) : (!rows, tensor<4x4xf32>) -> (!rows, !rows)
  %z = graph.exp %y#1 : !rows
  return %y#0, %z : !rows, !rows
}

// -----

!lhs = tensor<2x?xf32, #graph.sizes<n>>

func.func private @acme_0(%x: !lhs, %w: tensor<4x4xf32>) -> tensor<2x4xf32>
    attributes {tir.target = #tir.target<"acme", {}>} {
  %y = graph.matmul %x, %w : !lhs, tensor<4x4xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// The host checks the sizes of the region's ops.
// CHECK-LABEL: func.func @main(
// CHECK:         tir.check {{.*}} with n = {}
// CHECK:         tir.library_call
func.func @main(%x: !lhs, %w: tensor<4x4xf32>) -> tensor<2x4xf32> {
  %y = call @acme_0(%x, %w) : (!lhs, tensor<4x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

func.func private @helper(tensor<4xf32>) -> tensor<4xf32>

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{must call a region}}
  %y = call @helper(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
