// RUN: rabbet-opt %s --graph-simplify | FileCheck %s

!row = tensor<1x4xf32>
!matrix = tensor<3x4xf32>
!n = tensor<?xf32, #graph.sizes<n>>
!m = tensor<?xf32, #graph.sizes<m>>

// CHECK-LABEL: func @broadcasts_sink
// CHECK-NEXT:    %[[EXP:.+]] = graph.exp %arg0 : tensor<1x4xf32>
// CHECK-NEXT:    graph.add %[[EXP]], %arg1
// CHECK-NEXT:    return
func.func @broadcasts_sink(%x: !row, %y: !matrix) -> !matrix {
  %0 = graph.broadcast %x : !row -> !matrix
  %1 = graph.exp %0 : !matrix
  %2 = graph.add %1, %y : !matrix, !matrix -> !matrix
  return %2 : !matrix
}

// CHECK-LABEL: func @run_time_broadcast_stays
// CHECK-NEXT:    graph.broadcast %arg0
// CHECK-NEXT:    graph.add
func.func @run_time_broadcast_stays(%x: !n, %y: !m) -> !m {
  %0 = graph.broadcast %x : !n -> !m
  %1 = graph.add %0, %y : !m, !m -> !m
  return %1 : !m
}

// CHECK-LABEL: func @broadcasts_compose
// CHECK-NEXT:    graph.broadcast %arg0 : tensor<1x1xf32> -> tensor<3x4xf32>
// CHECK-NEXT:    return
func.func @broadcasts_compose(%x: tensor<1x1xf32>) -> !matrix {
  %0 = graph.broadcast %x : tensor<1x1xf32> -> !row
  %1 = graph.broadcast %0 : !row -> !matrix
  return %1 : !matrix
}

// CHECK-LABEL: func @equal_elements_do_not_move
// CHECK-NEXT:    %[[TWO:.+]] = graph.constant dense<2.000000e+00> : tensor<f32>
// CHECK-NEXT:    graph.add %arg0, %[[TWO]]
// CHECK-NEXT:    return
func.func @equal_elements_do_not_move(%x: !matrix) -> !matrix {
  %two = graph.constant dense<2.0> : tensor<4x3xf32>
  %0 = graph.transpose %two [1, 0] : tensor<4x3xf32> -> !matrix
  %1 = graph.add %0, %x : !matrix, !matrix -> !matrix
  return %1 : !matrix
}

// CHECK-LABEL: func @zero_pad_joins_conv
// CHECK-NEXT:    graph.conv %arg0, {{.*}} low [2] high [2]
// CHECK-NEXT:    return
func.func @zero_pad_joins_conv(%x: tensor<1x2x5xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x7xf32> {
  %zero = graph.constant dense<0.0> : tensor<f32>
  %0 = graph.pad %x, %zero constant low [0, 0, 1] high [0, 0, 2] : tensor<1x2x5xf32>, tensor<f32> -> tensor<1x2x8xf32>
  %1 = graph.conv %0, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [1] high [0] groups 1 : tensor<1x2x8xf32>, tensor<4x2x3xf32> -> tensor<1x4x7xf32>
  return %1 : tensor<1x4x7xf32>
}

// CHECK-LABEL: func @channel_pad_stays
// CHECK:         graph.pad
func.func @channel_pad_stays(%x: tensor<1x1x5xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x3xf32> {
  %zero = graph.constant dense<0.0> : tensor<f32>
  %0 = graph.pad %x, %zero constant low [0, 1, 0] high [0, 0, 0] : tensor<1x1x5xf32>, tensor<f32> -> tensor<1x2x5xf32>
  %1 = graph.conv %0, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [0] high [0] groups 1 : tensor<1x2x5xf32>, tensor<4x2x3xf32> -> tensor<1x4x3xf32>
  return %1 : tensor<1x4x3xf32>
}

// CHECK-LABEL: func @zero_pad_joins_average_but_not_maximum
// CHECK:         %[[PADDED:.+]] = graph.pad
// CHECK:         graph.pool %arg0 average {{.*}} low [2] high [2] {counted_high = #graph.sizes<2>, counted_low = #graph.sizes<1>}
// CHECK:         graph.pool %[[PADDED]] max
func.func @zero_pad_joins_average_but_not_maximum(%x: tensor<1x2x5xf32>) -> (tensor<1x2x7xf32>, tensor<1x2x7xf32>) {
  %zero = graph.constant dense<0.0> : tensor<f32>
  %0 = graph.pad %x, %zero constant low [0, 0, 1] high [0, 0, 2] : tensor<1x2x5xf32>, tensor<f32> -> tensor<1x2x8xf32>
  %1 = graph.pool %0 average "NCW" window [3] strides [1] dilations [1] low [1] high [0] : tensor<1x2x8xf32> -> tensor<1x2x7xf32>
  %2 = graph.pool %0 max "NCW" window [3] strides [1] dilations [1] low [1] high [0] : tensor<1x2x8xf32> -> tensor<1x2x7xf32>
  return %1, %2 : tensor<1x2x7xf32>, tensor<1x2x7xf32>
}

// CHECK-LABEL: func @empty_inputs_are_not_joined
// CHECK-NEXT:    return %arg1
func.func @empty_inputs_are_not_joined(%cache: tensor<0x4xf32>, %x: !matrix) -> !matrix {
  %0 = graph.concat %cache, %x axis 0 : tensor<0x4xf32>, !matrix -> !matrix
  return %0 : !matrix
}

// An index out of range is still reported when the model runs.
// CHECK-LABEL: func @constant_index_is_a_slice
// CHECK:         graph.slice %arg0 starts [2, 0] sizes [1, 4]
// CHECK:         graph.gather
func.func @constant_index_is_a_slice(%x: !matrix) -> (tensor<4xf32>, tensor<4xf32>) {
  %last = graph.constant dense<-1> : tensor<i64>
  %beyond = graph.constant dense<3> : tensor<i64>
  %0 = graph.gather %x, %last axis 0 : !matrix, tensor<i64> -> tensor<4xf32>
  %1 = graph.gather %x, %beyond axis 0 : !matrix, tensor<i64> -> tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
