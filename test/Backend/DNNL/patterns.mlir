// RUN: rabbet-opt %s --split-input-file --tir-set-targets="targets={dnnl, llvm}" --graph-place --graph-partition | FileCheck %s

// A convolution takes its bias, its residual and its activation along.
// CHECK-LABEL: func private @dnnl_0
// CHECK-NEXT:    graph.conv {{.*}}conv-post-ops
// CHECK-NEXT:    graph.add {{.*}}conv-post-ops
// CHECK-NEXT:    graph.add {{.*}}conv-post-ops
// CHECK-NEXT:    graph.relu {{.*}}conv-post-ops
// CHECK:       func @main
// CHECK-NEXT:    call @dnnl_0
// CHECK-NEXT:    graph.sin
!t = tensor<1x4x8xf32>
func.func @main(%x: !t, %w: tensor<4x4x1xf32>, %b: tensor<1x4x1xf32>) -> !t {
  %c = graph.conv %x, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [0] high [0] groups 1 : !t, tensor<4x4x1xf32> -> !t
  %a = graph.add %c, %b : !t, tensor<1x4x1xf32> -> !t
  %s = graph.add %x, %a : !t, !t -> !t
  %r = graph.relu %s : !t
  %y = graph.sin %r : !t
  return %y : !t
}

// -----

// A composite ends at a value that has another user.
// CHECK-LABEL: func private @dnnl_0
// CHECK-NEXT:    graph.matmul {{.*}}matmul-post-ops
// CHECK-NEXT:    %[[A:.+]] = graph.tanh {{.*}}matmul-post-ops
// CHECK-NEXT:    graph.relu %[[A]] : tensor
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %m = graph.matmul %x, %x : !t, !t -> !t
  %a = graph.tanh %m : !t
  %r = graph.relu %a : !t
  return %a, %r : !t, !t
}
