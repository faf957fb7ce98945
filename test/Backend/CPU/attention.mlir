// RUN: rabbet-opt %s %avx2 %generate | FileCheck %s

// A kernel's arguments are the queries, the keys, the values and the result.

// A task takes 16 queries of one head. It gathers that head's keys and values, unless its thread
// already has them.
// CHECK-LABEL: tir.kernel @attention
// CHECK:         tir.tasks %c4
// CHECK:           %[[SCRATCH:.+]] = memref.view {{.*}} to memref<?xf32>
// CHECK:           %[[STALE:.+]] = arith.cmpi ne
// CHECK-NEXT:      scf.if %[[STALE]]
// CHECK:             %[[KEY:.+]] = memref.load %arg1
// CHECK:             memref.store %[[KEY]], %[[SCRATCH]]
// CHECK:             %[[VALUE:.+]] = memref.load %arg2
// CHECK:             memref.store %[[VALUE]], %[[SCRATCH]]
// CHECK-NOT:       memref.load %arg{{[12]\[}}
// CHECK:           memref.store %{{.+}}, %arg3
!q = tensor<2x32x8xf32>
!k = tensor<2x600x8xf32>
func.func @main(%q: !q, %k: !k, %v: !k) -> !q {
  %0 = graph.attention %q, %k, %v scale 0.5 : !q, !k, !k -> !q
  return %0 : !q
}

// -----

// Keys go by in blocks, here three. Each gives scores, raises the peak, becomes weights, and adds
// its values. Only the end divides, and no matrix of scores is allocated.
// CHECK-LABEL: tir.kernel @attention
// CHECK:         %[[STATE:[^ ]+]]:4 = scf.for %{{.+}} = %c0 to %c3 step %c1 iter_args
// CHECK:           vector.fma {{.*}} : vector<8xf32>
// CHECK:           arith.cmpf ogt, {{.*}} : vector<8xf32>
// CHECK:           math.exp {{.*}} : vector<
// CHECK-NOT:       arith.divf
// CHECK:           vector.fma {{.*}} : vector<8xf32>
// CHECK:         arith.divf %{{.+}}, %[[STATE]]#2
// CHECK:       func.func @main
// CHECK-NOT:     memref.alloc
// CHECK:         return
!q = tensor<2x32x8xf32>
!k = tensor<2x600x8xf32>
func.func @main(%q: !q, %k: !k, %v: !k) -> !q {
  %0 = graph.attention %q, %k, %v scale 0.5 : !q, !k, !k -> !q
  return %0 : !q
}

// -----

// Too few queries for a panel go one at a time, and read keys and values where they lie.
// CHECK-LABEL: tir.kernel @attention
// CHECK:         tir.tasks %c6
// CHECK:           %[[PEAK:.+]] = scf.for %{{.+}} = %c0 to %c600
// CHECK:             memref.load %arg1
// CHECK:             scf.reduce(
// CHECK:           arith.subf %{{.+}}, %[[PEAK]]
// CHECK-NEXT:      math.exp
// CHECK:           %[[VALUE:.+]] = memref.load %arg2
// CHECK-NEXT:      math.fma %{{.+}}, %[[VALUE]]
// CHECK-NOT:     tir.tasks
// CHECK:       func.func @main
!q = tensor<2x3x8xf32>
!k = tensor<2x600x8xf32>
func.func @main(%q: !q, %k: !k, %v: !k) -> !q {
  %0 = graph.attention %q, %k, %v scale 0.5 : !q, !k, !k -> !q
  return %0 : !q
}

// -----

// For any number of queries the kernel has both forms, and one of them gets no tasks.
// CHECK-LABEL: tir.kernel @attention
// CHECK:         %[[FEW:.+]] = arith.cmpi slt, %arg0, %c16
// CHECK-DAG:     arith.select %[[FEW]], %arg0, %c0
// CHECK-DAG:     arith.select %[[FEW]], %c0, %
// CHECK:         tir.tasks
// CHECK:           math.fma
// CHECK:         tir.tasks
// CHECK:           vector.fma
!q = tensor<2x?x8xf32, #graph.sizes<queries>>
!k = tensor<2x600x8xf32>
func.func @main(%q: !q, %k: !k, %v: !k) -> !q {
  %0 = graph.attention %q, %k, %v scale 0.5 : !q, !k, !k -> !q
  return %0 : !q
}
