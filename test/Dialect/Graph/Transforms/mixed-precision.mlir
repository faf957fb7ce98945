// RUN: rabbet-opt %s --graph-mixed-precision | FileCheck %s
// RUN: rabbet-opt %s --graph-mixed-precision --graph-mixed-precision | FileCheck %s
// RUN: rabbet-opt %s --graph-mixed-precision="calculation-type=bfloat16 ops=exp" \
// RUN:   | FileCheck %s --check-prefix=EXP
// RUN: rabbet-opt %s --graph-mixed-precision="acc-type=float16 keep=relu" \
// RUN:   | FileCheck %s --check-prefix=ACC
// RUN: not rabbet-opt %s --graph-mixed-precision="calculation-type=half" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TYPE
// TYPE: unknown calculation type 'half'{{.*}} Choices: float16, bfloat16, float32

!t = tensor<4x4xf32>

// An input is cast once, no cast stands between low ops, and the result keeps
// its type.
// CHECK-LABEL: func @casts_are_shared_and_cancel
// CHECK-NEXT:    %[[X:.+]] = graph.cast %arg0 : tensor<4x4xf32> -> tensor<4x4xf16>
// CHECK-NEXT:    %[[A:.+]] = graph.matmul %[[X]], %[[X]] :
// CHECK-NEXT:    %[[R:.+]] = graph.relu %[[A]] : tensor<4x4xf16>
// CHECK-NEXT:    %[[B:.+]] = graph.matmul %[[R]], %[[X]] :
// CHECK-NEXT:    %[[Y:.+]] = graph.cast %[[B]] : tensor<4x4xf16> -> tensor<4x4xf32>
// CHECK-NEXT:    return %[[Y]]
// ACC-LABEL: func @casts_are_shared_and_cancel
// ACC:         graph.matmul {{.*}} {accumulation = f16}
// ACC:         graph.relu {{.*}} tensor<4x4xf32>
func.func @casts_are_shared_and_cancel(%x: !t) -> !t {
  %a = graph.matmul %x, %x : !t, !t -> !t
  %r = graph.relu %a : !t
  %b = graph.matmul %r, %x : !t, !t -> !t
  return %b : !t
}

// The listed ops are exactly those that are forced low.
// CHECK-LABEL: func @exp_keeps_its_type
// CHECK:         graph.matmul {{.*}} -> tensor<4x4xf16>
// CHECK:         graph.exp {{.*}} tensor<4x4xf32>
// EXP-LABEL: func @exp_keeps_its_type
// EXP:         graph.matmul {{.*}} -> tensor<4x4xf32>
// EXP:         graph.exp {{.*}} tensor<4x4xbf16>
func.func @exp_keeps_its_type(%x: !t) -> !t {
  %a = graph.matmul %x, %x : !t, !t -> !t
  %e = graph.exp %a : !t
  return %e : !t
}

// CHECK-LABEL: func @an_input_is_a_wide_operand
// CHECK:         graph.relu {{.*}} tensor<4x4xf32>
// CHECK:         graph.add {{.*}} -> tensor<4x4xf32>
func.func @an_input_is_a_wide_operand(%x: !t) -> !t {
  %a = graph.matmul %x, %x : !t, !t -> !t
  %r = graph.relu %x : !t
  %s = graph.add %a, %r : !t, !t -> !t
  return %s : !t
}

// CHECK-LABEL: func @what_only_a_sum_reads_stays_wide
// CHECK:         graph.mul {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT:    graph.transpose {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT:    graph.reduce {{.*}} -> tensor<4x1xf32>
func.func @what_only_a_sum_reads_stays_wide(%x: !t) -> tensor<4x1xf32> {
  %a = graph.matmul %x, %x : !t, !t -> !t
  %s = graph.mul %a, %a : !t, !t -> !t
  %t = graph.transpose %s [1, 0] : !t -> !t
  %m = graph.reduce %t sum [1] : !t -> tensor<4x1xf32>
  return %m : tensor<4x1xf32>
}

// CHECK-LABEL: func @computed_weights_are_bounded
// CHECK:         graph.matmul {{.*}} -> tensor<4x4xf16>
// CHECK:         graph.matmul {{.*}} -> tensor<4x4xf32>
func.func @computed_weights_are_bounded(%x: !t) -> !t {
  %w = graph.constant dense<300.0> : !t
  %small = graph.add %w, %w : !t, !t -> !t
  %large = graph.mul %w, %w : !t, !t -> !t
  %a = graph.matmul %x, %small : !t, !t -> !t
  %b = graph.matmul %a, %large : !t, !t -> !t
  return %b : !t
}

// CHECK-LABEL: func @the_models_own_casts_cancel
// CHECK-NEXT:    %[[Y:.+]] = graph.matmul %arg0, %arg0
// CHECK-NEXT:    return %[[Y]]
func.func @the_models_own_casts_cancel(%x: tensor<4x4xf16>) -> tensor<4x4xf16> {
  %wide = graph.cast %x : tensor<4x4xf16> -> !t
  %a = graph.matmul %wide, %wide : !t, !t -> !t
  %y = graph.cast %a : !t -> tensor<4x4xf16>
  return %y : tensor<4x4xf16>
}

// CHECK-LABEL: func @other_types_are_left_alone
// CHECK-NOT:     graph.cast
func.func @other_types_are_left_alone(%d: tensor<4x4xf64>, %i: tensor<4x4xi32>)
    -> (tensor<4x4xf64>, tensor<4x4xi32>) {
  %a = graph.matmul %d, %d : tensor<4x4xf64>, tensor<4x4xf64> -> tensor<4x4xf64>
  %b = graph.matmul %i, %i : tensor<4x4xi32>, tensor<4x4xi32> -> tensor<4x4xi32>
  return %a, %b : tensor<4x4xf64>, tensor<4x4xi32>
}

// CHECK-LABEL: func @exact_sums_stay_wide
// CHECK-NEXT:    graph.matmul %arg0, %arg0 {exact} : tensor<4x4xf32>
func.func @exact_sums_stay_wide(%x: !t) -> !t {
  %a = graph.matmul %x, %x {exact} : !t, !t -> !t
  return %a : !t
}
