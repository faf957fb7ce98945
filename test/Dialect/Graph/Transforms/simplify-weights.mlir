// RUN: rabbet-opt %s --graph-simplify | FileCheck %s

!x = tensor<1x2x5xf32>
!w = tensor<2x2x1xf32>
!c = tensor<1x2x1xf32>
!m = tensor<2x2xf32>
!row = tensor<1x2xf32>

// CHECK-LABEL: func @batch_norm_joins_conv
// CHECK:         %[[W:.+]] = graph.mul {{.*}} -> tensor<2x2x1xf32>
// CHECK:         %[[Y:.+]] = graph.conv %arg0, %[[W]]
// CHECK:         %[[B:.+]] = graph.add {{.*}} -> tensor<1x2x1xf32>
// CHECK-NEXT:    %[[OUT:.+]] = graph.add %[[Y]], %[[B]]
// CHECK-NEXT:    return %[[OUT]]
func.func @batch_norm_joins_conv(%x: !x) -> !x {
  %w = graph.constant dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : !w
  %b = graph.constant dense<[[[1.0], [2.0]]]> : !c
  %variance = graph.constant dense<[[[3.0], [4.0]]]> : !c
  %scale = graph.sqrt %variance : !c
  %0 = graph.conv %x, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [0] high [0] groups 1 : !x, !w -> !x
  %1 = graph.sub %0, %b : !x, !c -> !x
  %2 = graph.mul %scale, %1 : !c, !x -> !x
  %3 = graph.add %2, %b : !x, !c -> !x
  return %3 : !x
}

// CHECK-LABEL: func @divisor_joins_matmul
// CHECK:         %[[W:.+]] = graph.div
// CHECK-NEXT:    %[[Y:.+]] = graph.matmul %arg0, %[[W]]
// CHECK-NEXT:    return %[[Y]]
func.func @divisor_joins_matmul(%x: !m) -> !m {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = graph.constant dense<[[5.0, 6.0]]> : !row
  %0 = graph.matmul %x, %w : !m, !m -> !m
  %1 = graph.div %0, %s : !m, !row -> !m
  return %1 : !m
}

// CHECK-LABEL: func @zero_divisor_stays
// CHECK:         graph.matmul
// CHECK-NEXT:    graph.div
func.func @zero_divisor_stays(%x: !m) -> !m {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = graph.constant dense<[[5.0, 0.0]]> : !row
  %0 = graph.matmul %x, %w : !m, !m -> !m
  %1 = graph.div %0, %s : !m, !row -> !m
  return %1 : !m
}

// CHECK-LABEL: func @scale_of_rows_stays
// CHECK:         graph.matmul
// CHECK-NEXT:    graph.mul
func.func @scale_of_rows_stays(%x: !m) -> !m {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = graph.constant dense<[[5.0], [6.0]]> : tensor<2x1xf32>
  %0 = graph.matmul %x, %w : !m, !m -> !m
  %1 = graph.mul %0, %s : !m, tensor<2x1xf32> -> !m
  return %1 : !m
}

// CHECK-LABEL: func @shared_result_is_not_computed_twice
// CHECK:         graph.matmul
// CHECK-NEXT:    graph.mul
// CHECK-NEXT:    return
func.func @shared_result_is_not_computed_twice(%x: !m) -> (!m, !m) {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = graph.constant dense<[[5.0, 6.0]]> : !row
  %0 = graph.matmul %x, %w : !m, !m -> !m
  %1 = graph.mul %0, %s : !m, !row -> !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: func @shared_weights_are_not_copied
// CHECK-COUNT-2: graph.matmul
// CHECK-NEXT:    graph.mul
func.func @shared_weights_are_not_copied(%x: !m) -> !m {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = graph.constant dense<[[5.0, 6.0]]> : !row
  %0 = graph.matmul %x, %w : !m, !m -> !m
  %1 = graph.matmul %0, %w : !m, !m -> !m
  %2 = graph.mul %1, %s : !m, !row -> !m
  return %2 : !m
}

// CHECK-LABEL: func @run_time_scale_stays
// CHECK:         graph.matmul
// CHECK:         graph.mul
func.func @run_time_scale_stays(%x: tensor<?x2xf32, #graph.sizes<n>>) -> tensor<?x2xf32, #graph.sizes<n>> {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %sizes = graph.sizes [n, 2] : tensor<1x2xi64>
  %s = graph.cast %sizes : tensor<1x2xi64> -> !row
  %0 = graph.matmul %x, %w : tensor<?x2xf32, #graph.sizes<n>>, !m -> tensor<?x2xf32, #graph.sizes<n>>
  %1 = graph.mul %0, %s : tensor<?x2xf32, #graph.sizes<n>>, !row -> tensor<?x2xf32, #graph.sizes<n>>
  return %1 : tensor<?x2xf32, #graph.sizes<n>>
}

// CHECK-LABEL: func @shifts_become_one_bias
// CHECK:         %[[Y:.+]] = graph.matmul
// CHECK:         %[[BIAS:.+]] = graph.sub {{.*}} -> tensor<1x2xf32>
// CHECK-NEXT:    %[[OUT:.+]] = graph.add %[[Y]], %[[BIAS]]
// CHECK-NEXT:    return %[[OUT]]
func.func @shifts_become_one_bias(%x: !m, %w: !m) -> !m {
  %a = graph.constant dense<[[5.0, 6.0]]> : !row
  %b = graph.constant dense<[[7.0, 9.0]]> : !row
  %0 = graph.matmul %x, %w : !m, !m -> !m
  %1 = graph.add %0, %a : !m, !row -> !m
  %2 = graph.sub %1, %b : !m, !row -> !m
  return %2 : !m
}
