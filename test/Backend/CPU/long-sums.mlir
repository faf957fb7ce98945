// RUN: rabbet-opt %s %avx2 %generate | FileCheck %s

// A sum of up to 8,192 terms is one loop.
// CHECK-LABEL: tir.kernel @matmul
// CHECK:         %[[SUMS:.+]]:2 = scf.for %{{.+}} = %c0 to %c8192 step %c4
// CHECK-NOT:       {{scf.for|arith.addf}}
// CHECK:         vector.store %[[SUMS]]#0
!x = tensor<2x8192xf32>
!w = tensor<8192x8xf32>
!y = tensor<2x8xf32>
func.func @main(%x: !x, %w: !w) -> !y {
  %0 = graph.matmul %x, %w : !x, !w -> !y
  return %0 : !y
}

// -----

// A longer one goes in blocks, which each start from zero and are then added to the total.
// CHECK-LABEL: tir.kernel @matmul
// CHECK:         %[[ZERO:.+]] = arith.constant dense<0.0
// CHECK:         scf.for %[[FIRST:.+]] = %c0 to %c16384 step %c1024 iter_args(%[[TOTAL:[^ ]+]] =
// CHECK:           %[[BLOCK:.+]]:2 = scf.for %{{.+}} = %[[FIRST]] to {{.*}} iter_args(%{{[^ ]+}} = %[[ZERO]],
// CHECK:             vector.fma
// CHECK:           arith.addf %[[TOTAL]], %[[BLOCK]]#0
!x = tensor<2x16384xf32>
!w = tensor<16384x8xf32>
!y = tensor<2x8xf32>
func.func @main(%x: !x, %w: !w) -> !y {
  %0 = graph.matmul %x, %w : !x, !w -> !y
  return %0 : !y
}

// -----

// So does one whose length is known only at run time.
// CHECK-LABEL: tir.kernel @matmul
// CHECK:         scf.for %[[FIRST:.+]] = %c0 to {{.*}} iter_args(%[[TOTAL:[^ ]+]] =
// CHECK:           %[[BLOCK:.+]]:2 = scf.for %{{.+}} = %[[FIRST]] to
// CHECK:           arith.addf %[[TOTAL]], %[[BLOCK]]#0
!x = tensor<2x?xf32, #graph.sizes<depth>>
!w = tensor<?x8xf32, #graph.sizes<depth>>
func.func @main(%x: !x, %w: !w) -> tensor<2x8xf32> {
  %0 = graph.matmul %x, %w : !x, !w -> tensor<2x8xf32>
  return %0 : tensor<2x8xf32>
}

// -----

// Blocks grow with the sum, since adding up very many of them would drift too.
// CHECK-LABEL: tir.kernel @matmul
// CHECK:         scf.for %{{.+}} = %c0 to %c16777216 step %c4096
!x = tensor<2x16777216xf32>
!w = tensor<16777216x8xf32>
!y = tensor<2x8xf32>
func.func @main(%x: !x, %w: !w) -> !y {
  %0 = graph.matmul %x, %w : !x, !w -> !y
  return %0 : !y
}
