// RUN: rabbet-opt %s --split-input-file --graph-fuse --graph-to-tir --mlir-print-debuginfo=false | FileCheck %s

!x = tensor<?x6xf32, #graph.sizes<n>>
!y = tensor<?x3xf32, #graph.sizes<2 * n>>

// Equal shapes make one loop, which writes straight through the reshape.
// CHECK:      tir.inputs = [#tir.port<"x", f32, ["n", 6]>]
// CHECK-SAME: tir.outputs = [#tir.port<"y", f32, ["2 * n", 3]>]
// CHECK-SAME: tir.symbols = ["n"]
// CHECK:      tir.kernel @[[KERNEL:[a-z_0-9]+]](%{{[a-z0-9]+}}: index, %[[IN:[a-z0-9]+]]: memref<?xf32>, %[[OUT:[a-z0-9]+]]: memref<?xf32>)
// CHECK:        scf.parallel (%[[I:[a-z0-9]+]]) =
// CHECK-NEXT:     memref.load %[[IN]][%[[I]]]
// CHECK-NEXT:     math.exp
// CHECK-NEXT:     memref.store %{{.+}}, %[[OUT]][%[[I]]]
// CHECK:      func @main(%[[N:.+]]: index, %[[X:.+]]: memref<?xf32>)
// CHECK:        %[[Y:.+]] = tir.output 0
// CHECK-NEXT:   tir.call @[[KERNEL]][%[[N]]] ins(%[[X]] : memref<?xf32>) outs(%[[Y]] :
// CHECK-NEXT:   return
func.func @main(%x: !x {graph.name = "x"}) -> (!y {graph.name = "y"}) {
  %0 = graph.exp %x : !x
  %1 = graph.reshape %0 : !x -> !y
  return %1 : !y
}

// -----

!x = tensor<?xf32, #graph.sizes<n>>

// What was not proved is checked first, and an input that is returned is copied.
// CHECK:       func @main
// CHECK:         tir.check %{{.+}}, "node 'fold' (Reshape): cannot reshape [n] ({} elements) to [2, 3] ({} elements), with n = {}"
// CHECK:         tir.output
// CHECK:         tir.call @copy
func.func @main(%x: !x) -> tensor<2x3xf32> {
  %0 = graph.reshape %x : !x -> tensor<2x3xf32> loc("fold"("Reshape"))
  return %0 : tensor<2x3xf32>
}

// -----

// A pointwise convolution is a product of pixels, with no division left.
// CHECK:     tir.matmul batch %c1 rows %c50 columns %c8 depth %c4
// CHECK-NOT: arith.divui
// CHECK:     epilogue
// CHECK-NOT: arith.divui
// CHECK:     arith.maximumf
func.func @main(%x: tensor<2x5x5x4xf32>, %w: tensor<8x4x1x1xf32>) -> tensor<2x5x5x8xf32> {
  %0 = graph.conv %x, %w "NHWC" * "OIHW" -> "NHWC" strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0] groups 1
      : tensor<2x5x5x4xf32>, tensor<8x4x1x1xf32> -> tensor<2x5x5x8xf32>
  %1 = graph.relu %0 : tensor<2x5x5x8xf32>
  return %1 : tensor<2x5x5x8xf32>
}
