// RUN: rabbet-opt %s --graph-simplify | FileCheck %s

!m = tensor<2x2xf32>
!row = tensor<1x2xf32>
!flags = tensor<4xi1>

// CHECK-LABEL: func @repeated_work_is_done_once
// CHECK-NEXT:    %[[Y:.+]] = graph.exp
// CHECK-NEXT:    return %[[Y]], %[[Y]]
func.func @repeated_work_is_done_once(%x: !m) -> (!m, !m) {
  %0 = graph.exp %x : !m
  %1 = graph.exp %x : !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: func @unused_work_goes
// CHECK-NEXT:    return %arg0
func.func @unused_work_goes(%x: !m) -> !m {
  %0 = graph.matmul %x, %x : !m, !m -> !m
  return %x : !m
}

// CHECK-LABEL: func @two_negations_cancel
// CHECK-NEXT:    return %arg0, %arg1
func.func @two_negations_cancel(%x: !m, %p: !flags) -> (!m, !flags) {
  %0 = graph.neg %x : !m
  %1 = graph.neg %0 : !m
  %2 = graph.not %p : !flags
  %3 = graph.not %2 : !flags
  return %1, %3 : !m, !flags
}

// CHECK-LABEL: func @a_constant_moves_to_the_right
// CHECK-NEXT:    %[[SCALE:.+]] = graph.constant
// CHECK-NEXT:    graph.mul %arg0, %[[SCALE]]
func.func @a_constant_moves_to_the_right(%x: !m) -> !m {
  %scale = graph.constant dense<[[5.0, 6.0]]> : !row
  %0 = graph.mul %scale, %x : !row, !m -> !m
  return %0 : !m
}
