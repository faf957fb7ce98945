// The graph's op names and canonical forms are found whatever else is loaded.
// RUN: rabbet-opt %s --graph-simplify --graph-mixed-precision=ops=matmul | FileCheck %s

// CHECK-NOT: graph.transpose
// CHECK:     graph.matmul {{.*}} -> tensor<2x2xf16>
module attributes {tir.targets = [#tir.target<"llvm", {}>]} {
  func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
    %0 = graph.transpose %x [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
    %1 = graph.transpose %0 [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
    %2 = graph.matmul %1, %x : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
    %3 = graph.relu %2 : tensor<2x2xf32>
    return %3 : tensor<2x2xf32>
  }
}
