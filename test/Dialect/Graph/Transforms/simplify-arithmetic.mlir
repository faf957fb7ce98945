// RUN: rabbet-opt %s --graph-simplify | FileCheck %s

!v = tensor<4xf32>
!s = tensor<f32>

// CHECK-LABEL: func @scalars_fold
// CHECK-NEXT:    %[[SCALE:.+]] = graph.constant dense<-2.500000e-01>
// CHECK-NEXT:    return %[[SCALE]]
func.func @scalars_fold() -> !s {
  %depth = graph.constant dense<64> : tensor<i64>
  %two = graph.constant dense<2.0> : !s
  %0 = graph.cast %depth : tensor<i64> -> !s
  %1 = graph.sqrt %0 : !s
  %2 = graph.div %two, %1 : !s, !s -> !s
  %3 = graph.neg %2 : !s
  return %3 : !s
}

// CHECK-LABEL: func @weights_do_not_fold
// CHECK:         graph.add
func.func @weights_do_not_fold() -> !v {
  %w = graph.constant dense<[1.0, 2.0, 3.0, 4.0]> : !v
  %0 = graph.add %w, %w : !v, !v -> !v
  return %0 : !v
}

// CHECK-LABEL: func @neutral_elements_go
// CHECK-NEXT:    return %arg0
func.func @neutral_elements_go(%x: !v) -> !v {
  %one = graph.constant dense<1.0> : !v
  %zero = graph.constant dense<0.0> : !s
  %minus_zero = graph.constant dense<-0.0> : !s
  %0 = graph.mul %one, %x : !v, !v -> !v
  %1 = graph.div %0, %one : !v, !v -> !v
  %2 = graph.pow %1, %one : !v, !v -> !v
  %3 = graph.sub %2, %zero : !v, !s -> !v
  %4 = graph.add %3, %minus_zero : !v, !s -> !v
  %5 = graph.neg %4 : !v
  %6 = graph.neg %5 : !v
  return %6 : !v
}

// Adding zero clears the sign of -0, and infinity times zero is NaN.
// CHECK-LABEL: func @float_zeros_stay
// CHECK:         graph.add
// CHECK:         graph.mul
func.func @float_zeros_stay(%x: !v) -> (!v, !v) {
  %zero = graph.constant dense<0.0> : !s
  %0 = graph.add %x, %zero : !v, !s -> !v
  %1 = graph.mul %x, %zero : !v, !s -> !v
  return %0, %1 : !v, !v
}

// CHECK-LABEL: func @small_powers_are_products
// CHECK:         %[[SQUARE:.+]] = graph.mul %arg0, %arg0
// CHECK:         %[[CUBE:.+]] = graph.mul %[[SQUARE]], %arg0
// CHECK:         %[[INVERSE:.+]] = graph.div %{{.+}}, %arg0
// CHECK:         return %[[SQUARE]], %[[CUBE]], %[[INVERSE]]
func.func @small_powers_are_products(%x: !v) -> (!v, !v, !v) {
  %two = graph.constant dense<2.0> : !s
  %three = graph.constant dense<3.0> : !s
  %minus_one = graph.constant dense<-1.0> : !s
  %0 = graph.pow %x, %two : !v, !s -> !v
  %1 = graph.pow %x, %three : !v, !s -> !v
  %2 = graph.pow %x, %minus_one : !v, !s -> !v
  return %0, %1, %2 : !v, !v, !v
}

// CHECK-LABEL: func @half_power_is_a_root
// CHECK:         graph.sqrt %arg0
// CHECK:         graph.select
// CHECK-NOT:     graph.pow
func.func @half_power_is_a_root(%x: !v) -> !v {
  %half = graph.constant dense<0.5> : !s
  %0 = graph.pow %x, %half : !v, !s -> !v
  return %0 : !v
}

// CHECK-LABEL: func @only_exact_reciprocals_multiply
// CHECK:         %[[EIGHTH:.+]] = graph.constant dense<1.250000e-01>
// CHECK:         graph.mul %arg0, %[[EIGHTH]]
// CHECK:         graph.div %arg0
func.func @only_exact_reciprocals_multiply(%x: !v) -> (!v, !v) {
  %eight = graph.constant dense<8.0> : !s
  %three = graph.constant dense<3.0> : !s
  %0 = graph.div %x, %eight : !v, !s -> !v
  %1 = graph.div %x, %three : !v, !s -> !v
  return %0, %1 : !v, !v
}

// CHECK-LABEL: func @scales_merge
// CHECK-NEXT:    %[[SIX:.+]] = graph.constant dense<6.000000e+00>
// CHECK-NEXT:    graph.mul %arg0, %[[SIX]]
// CHECK-NEXT:    return
func.func @scales_merge(%x: !v) -> !v {
  %two = graph.constant dense<2.0> : !s
  %three = graph.constant dense<3.0> : !s
  %0 = graph.mul %x, %two : !v, !s -> !v
  %1 = graph.mul %0, %three : !v, !s -> !v
  return %1 : !v
}

// The first product may overflow, and the sum rounds on purpose.
// CHECK-LABEL: func @steps_that_undo_each_other_stay
// CHECK-COUNT-2: graph.mul
// CHECK:         graph.add
// CHECK:         graph.sub
func.func @steps_that_undo_each_other_stay(%x: !v) -> !v {
  %two = graph.constant dense<2.0> : !s
  %half = graph.constant dense<0.5> : !s
  %magic = graph.constant dense<12582912.0> : !s
  %0 = graph.mul %x, %two : !v, !s -> !v
  %1 = graph.mul %0, %half : !v, !s -> !v
  %2 = graph.add %1, %magic : !v, !s -> !v
  %3 = graph.sub %2, %magic : !v, !s -> !v
  return %3 : !v
}

// CHECK-LABEL: func @maximum_with_zero
// CHECK-NEXT:    graph.relu %arg0
func.func @maximum_with_zero(%x: !v) -> !v {
  %zero = graph.constant dense<0.0> : !s
  %0 = graph.max %zero, %x : !s, !v -> !v
  return %0 : !v
}

// CHECK-LABEL: func @constant_condition
// CHECK-NEXT:    %[[ALL:.+]] = graph.broadcast %arg1
// CHECK-NEXT:    return %[[ALL]]
func.func @constant_condition(%x: !v, %y: !s) -> !v {
  %no = graph.constant dense<false> : tensor<4xi1>
  %0 = graph.select %no, %x, %y : tensor<4xi1>, !v, !s -> !v
  return %0 : !v
}

// CHECK-LABEL: func @only_widening_casts_cancel
// CHECK-NEXT:    %[[LOW:.+]] = graph.cast %arg0 {{.*}} -> tensor<4xf16>
// CHECK-NEXT:    %[[ROUNDED:.+]] = graph.cast %[[LOW]]
// CHECK-NEXT:    return %[[ROUNDED]], %[[LOW]]
func.func @only_widening_casts_cancel(%x: !v) -> (!v, tensor<4xf16>) {
  %0 = graph.cast %x : !v -> tensor<4xf16>
  %1 = graph.cast %0 : tensor<4xf16> -> !v
  %2 = graph.cast %1 : !v -> tensor<4xf16>
  return %1, %2 : !v, tensor<4xf16>
}
