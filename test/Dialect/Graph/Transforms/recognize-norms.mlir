// RUN: rabbet-opt %s --graph-simplify | FileCheck %s

!m = tensor<2x2xf32>
!column = tensor<2x1xf32>
!row = tensor<1x2xf32>
!s = tensor<f32>

// CHECK-LABEL: func @layer_norm
// CHECK-NEXT:    graph.norm %arg0 axes [1] epsilon 2.500000e-01 centered
// CHECK-NEXT:    return
func.func @layer_norm(%x: !m) -> !m {
  %two = graph.constant dense<2.0> : !s
  %epsilon = graph.constant dense<0.25> : !s
  %0 = graph.reduce %x mean [1] : !m -> !column
  %1 = graph.sub %x, %0 : !m, !column -> !m
  %2 = graph.pow %1, %two : !m, !s -> !m
  %3 = graph.reduce %2 mean [1] : !m -> !column
  %4 = graph.add %3, %epsilon : !column, !s -> !column
  %5 = graph.sqrt %4 : !column
  %again = graph.sub %x, %0 : !m, !column -> !m
  %6 = graph.div %again, %5 : !m, !column -> !m
  return %6 : !m
}

// CHECK-LABEL: func @rms_norm
// CHECK-NEXT:    %[[Y:.+]] = graph.norm %arg0 axes [1] epsilon 2.500000e-01 :
// CHECK-NEXT:    return %[[Y]], %[[Y]]
func.func @rms_norm(%x: !m) -> (!m, !m) {
  %one = graph.constant dense<1.0> : !s
  %exponent = graph.constant dense<-0.5> : !s
  %epsilon = graph.constant dense<0.25> : !s
  %0 = graph.mul %x, %x : !m, !m -> !m
  %1 = graph.reduce %0 mean [1] : !m -> !column
  %2 = graph.add %epsilon, %1 : !s, !column -> !column
  %3 = graph.sqrt %2 : !column
  %4 = graph.div %one, %3 : !s, !column -> !column
  %by_reciprocal = graph.mul %x, %4 : !m, !column -> !m
  %5 = graph.pow %2, %exponent : !column, !s -> !column
  %by_power = graph.mul %5, %x : !column, !m -> !m
  return %by_reciprocal, %by_power : !m, !m
}

// CHECK-LABEL: func @weights_first_and_a_divided_sum
// CHECK:         %[[Y:.+]] = graph.norm %arg0 axes [1] epsilon 0.0
// CHECK-NEXT:    graph.mul %[[Y]]
// CHECK-NEXT:    return
func.func @weights_first_and_a_divided_sum(%x: !m) -> !m {
  %count = graph.constant dense<2.0> : !s
  %weights = graph.constant dense<[[3.0, 4.0]]> : !row
  %0 = graph.mul %x, %x : !m, !m -> !m
  %1 = graph.reduce %0 sum [1] : !m -> !column
  %2 = graph.div %1, %count : !column, !s -> !column
  %3 = graph.sqrt %2 : !column
  %4 = graph.mul %weights, %x : !row, !m -> !m
  %5 = graph.div %4, %3 : !m, !column -> !m
  return %5 : !m
}

// CHECK-LABEL: func @mean_over_other_axes_stays
// CHECK:         %[[D:.+]] = graph.sub
// CHECK-NEXT:    graph.norm %[[D]] axes [1] epsilon 2.500000e-01 :
func.func @mean_over_other_axes_stays(%x: !m) -> !m {
  %0 = graph.reduce %x mean [0] : !m -> !row
  %1 = graph.sub %x, %0 : !m, !row -> !m
  %2 = graph.norm %1 axes [1] epsilon 0.25 : !m -> !m
  return %2 : !m
}

// CHECK-LABEL: func @epsilon_outside_the_root
// CHECK-NOT:     graph.norm
// CHECK:         return
func.func @epsilon_outside_the_root(%x: !m) -> !m {
  %epsilon = graph.constant dense<0.25> : !s
  %0 = graph.mul %x, %x : !m, !m -> !m
  %1 = graph.reduce %0 mean [1] : !m -> !column
  %2 = graph.sqrt %1 : !column
  %3 = graph.add %2, %epsilon : !column, !s -> !column
  %4 = graph.div %x, %3 : !m, !column -> !m
  return %4 : !m
}
