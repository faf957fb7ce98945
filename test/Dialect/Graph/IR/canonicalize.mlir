// RUN: rabbet-opt %s --canonicalize | FileCheck %s

!m = tensor<2x6xf32>

// CHECK-LABEL: func @ops_that_change_nothing
// CHECK-NEXT:    return %arg0
func.func @ops_that_change_nothing(%x: !m, %fill: tensor<f32>) -> !m {
  %0 = graph.reshape %x : !m -> !m
  %1 = graph.transpose %0 [0, 1] : !m -> !m
  %2 = graph.broadcast %1 : !m -> !m
  %3 = graph.slice %2 starts [0, 0] sizes [2, 6] steps [1, 1] : !m -> !m
  %4 = graph.concat %3 axis 0 : !m -> !m
  %5 = graph.pad %4, %fill edge low [0, 0] high [0, 0] : !m, tensor<f32> -> !m
  %6 = graph.cast %5 : !m -> !m
  return %6 : !m
}

// CHECK-LABEL: func @reversal_stays
// CHECK-NEXT:    graph.slice
func.func @reversal_stays(%x: !m) -> !m {
  %0 = graph.slice %x starts [0, 5] sizes [2, 6] steps [1, -1] : !m -> !m
  return %0 : !m
}

// CHECK-LABEL: func @reshapes_compose
// CHECK-NEXT:    graph.reshape %arg0 : tensor<2x6xf32> -> tensor<12xf32>
// CHECK-NEXT:    return
func.func @reshapes_compose(%x: !m) -> tensor<12xf32> {
  %0 = graph.reshape %x : !m -> tensor<3x4xf32>
  %1 = graph.reshape %0 : tensor<3x4xf32> -> tensor<12xf32>
  return %1 : tensor<12xf32>
}

// CHECK-LABEL: func @checked_reshape_stays
// CHECK-COUNT-2: graph.reshape
func.func @checked_reshape_stays(%x: tensor<?xf32, #graph.sizes<n>>) -> tensor<12xf32> {
  %0 = graph.reshape %x : tensor<?xf32, #graph.sizes<n>> -> !m
  %1 = graph.reshape %0 : !m -> tensor<12xf32>
  return %1 : tensor<12xf32>
}

// CHECK-LABEL: func @small_constant_is_reshaped
// CHECK-NEXT:    graph.constant dense<{{\[}}[1, 2]]> : tensor<1x2xi64>
// CHECK-NEXT:    return
func.func @small_constant_is_reshaped() -> tensor<1x2xi64> {
  %0 = graph.constant dense<[1, 2]> : tensor<2xi64>
  %1 = graph.reshape %0 : tensor<2xi64> -> tensor<1x2xi64>
  return %1 : tensor<1x2xi64>
}

// CHECK-LABEL: func @transposes_compose
// CHECK-NEXT:    graph.transpose %arg0 [1, 2, 0]
// CHECK-NEXT:    return
func.func @transposes_compose(%x: tensor<2x3x4xf32>) -> tensor<3x4x2xf32> {
  %0 = graph.transpose %x [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
  %1 = graph.transpose %0 [0, 2, 1] : tensor<3x2x4xf32> -> tensor<3x4x2xf32>
  return %1 : tensor<3x4x2xf32>
}

// CHECK-LABEL: func @moving_an_axis_of_one_is_a_reshape
// CHECK-NEXT:    graph.reshape %arg0
func.func @moving_an_axis_of_one_is_a_reshape(%x: tensor<2x1x4xf32>) -> tensor<2x4x1xf32> {
  %0 = graph.transpose %x [0, 2, 1] : tensor<2x1x4xf32> -> tensor<2x4x1xf32>
  return %0 : tensor<2x4x1xf32>
}
