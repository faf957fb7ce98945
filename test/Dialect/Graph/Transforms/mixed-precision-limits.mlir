// RUN: rabbet-opt %s --graph-mixed-precision | FileCheck %s

// What the low type cannot hold stays wide, whatever the ops' own rules say.

!t = tensor<4x4xf32>
!s = tensor<f32>

// CHECK-LABEL: func @a_large_scale_keeps_its_readers_wide
// CHECK:         graph.mul {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT:    graph.matmul {{.*}} -> tensor<4x4xf32>
func.func @a_large_scale_keeps_its_readers_wide(%x: !t) -> !t {
  %scale = graph.constant dense<1.0e6> : !s
  %0 = graph.mul %x, %scale : !t, !s -> !t
  %1 = graph.matmul %0, %x : !t, !t -> !t
  return %1 : !t
}

// CHECK-LABEL: func @a_softmax_brings_values_back
// CHECK:         graph.softmax {{.*}} -> tensor<4x4xf32>
// CHECK:         graph.matmul {{.*}} -> tensor<4x4xf16>
func.func @a_softmax_brings_values_back(%x: !t) -> !t {
  %scale = graph.constant dense<1.0e6> : !s
  %0 = graph.mul %x, %scale : !t, !s -> !t
  %1 = graph.softmax %0 axis 1 : !t -> !t
  %2 = graph.matmul %1, %x : !t, !t -> !t
  return %2 : !t
}

// CHECK-LABEL: func @a_tiny_value_is_back_after_a_sum
// CHECK:         graph.matmul {{.*}} -> tensor<4x4xf32>
// CHECK:         graph.matmul {{.*}} -> tensor<4x4xf16>
func.func @a_tiny_value_is_back_after_a_sum(%x: !t) -> (!t, !t) {
  %scale = graph.constant dense<1.0e-8> : !s
  %tiny = graph.mul %x, %scale : !t, !s -> !t
  %0 = graph.matmul %tiny, %x : !t, !t -> !t
  %ordinary = graph.add %tiny, %x : !t, !t -> !t
  %1 = graph.matmul %ordinary, %x : !t, !t -> !t
  return %0, %1 : !t, !t
}

// 10,000 fits float16, but leaves no room for the value that it meets.
// CHECK-LABEL: func @a_constant_near_the_limit_is_not_followed
// CHECK:         graph.add {{.*}} -> tensor<4x4xf16>
// CHECK:         graph.add {{.*}} -> tensor<4x4xf32>
func.func @a_constant_near_the_limit_is_not_followed(%x: !t) -> (!t, !t) {
  %bias = graph.constant dense<10.0> : !s
  %mask = graph.constant dense<-1.0e4> : !s
  %0 = graph.matmul %x, %x : !t, !t -> !t
  %1 = graph.add %0, %bias : !t, !s -> !t
  %2 = graph.add %0, %mask : !t, !s -> !t
  return %1, %2 : !t, !t
}

// CHECK-LABEL: func @an_angle_keeps_every_digit
// CHECK-NOT:     f16
// CHECK:         return
func.func @an_angle_keeps_every_digit(%positions: !t, %frequencies: !t) -> !t {
  %0 = graph.matmul %positions, %frequencies : !t, !t -> !t
  %1 = graph.transpose %0 [1, 0] : !t -> !t
  %2 = graph.sin %1 : !t
  return %2 : !t
}

// A constant vector holds scales or positions, which need their digits.
// CHECK-LABEL: func @a_table_goes_low_but_not_a_vector
// CHECK:         graph.gather {{.*}} -> tensor<2x4xf16>
// CHECK:         graph.gather {{.*}} -> tensor<2xf32>
func.func @a_table_goes_low_but_not_a_vector(%ids: tensor<2xi64>) -> (tensor<2x4xf32>, tensor<2xf32>) {
  %table = graph.constant dense<0.3> : !t
  %vector = graph.constant dense<0.3> : tensor<4xf32>
  %0 = graph.gather %table, %ids axis 0 : !t, tensor<2xi64> -> tensor<2x4xf32>
  %1 = graph.gather %vector, %ids axis 0 : tensor<4xf32>, tensor<2xi64> -> tensor<2xf32>
  return %0, %1 : tensor<2x4xf32>, tensor<2xf32>
}
