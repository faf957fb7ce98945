// RUN: rabbet-opt %s --graph-simplify | FileCheck %s

// The attribute loads tir before graph, which must change nothing.
// CHECK:      graph.reshape %arg0 : tensor<6xf32> -> tensor<3x2xf32>
// CHECK-NEXT: return
module attributes {tir.targets = [#tir.target<"llvm", {}>]} {
  func.func @main(%x: tensor<6xf32>) -> tensor<3x2xf32> {
    %0 = graph.reshape %x : tensor<6xf32> -> tensor<2x3xf32>
    %1 = graph.reshape %0 : tensor<2x3xf32> -> tensor<3x2xf32>
    return %1 : tensor<3x2xf32>
  }
}
