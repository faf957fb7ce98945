// RUN: rabbet-opt %s --split-input-file --tir-evaluate-constants --verify-diagnostics | FileCheck %s

!buffer = memref<?xf32>
tir.kernel @double(%n: index, %x: !buffer, %y: !buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %fits = arith.cmpi sle, %n, %c3 : index
  tir.check %fits, "too long"
  scf.for %i = %c0 to %n step %c1 {
    %element = memref.load %x[%i] : !buffer
    %twice = arith.addf %element, %element : f32
    memref.store %twice, %y[%i] : !buffer
  }
}

// Only the call that writes the output is left. The data that it does not need
// is gone, but not that which another function needs under another type.
// CHECK-LABEL: func @chain
// CHECK-NOT:     tir.weight
// CHECK:         %[[RESULT:.+]] = tir.weight dense<[4.000000e+00, 8.000000e+00, 1.200000e+01]>
// CHECK-NEXT:    tir.output
// CHECK-NEXT:    tir.call @double[%c3] ins(%[[RESULT]] :
// CHECK-NEXT:    return
func.func @chain() {
  %c3 = arith.constant 3 : index
  %w = tir.weight dense_resource<shared> : tensor<3xf32> as !buffer
  %a = memref.alloc(%c3) : !buffer
  tir.call @double[%c3] ins(%w : !buffer) outs(%a : !buffer)
  %b = memref.alloc(%c3) : !buffer
  tir.call @double[%c3] ins(%a : !buffer) outs(%b : !buffer)
  %y = tir.output 0 [%c3] : !buffer
  tir.call @double[%c3] ins(%b : !buffer) outs(%y : !buffer)
  return
}

// CHECK-LABEL:   func @not_constant
// CHECK-COUNT-3:   tir.call
func.func @not_constant(%n: index, %x: !buffer) {
  %c3 = arith.constant 3 : index
  %large = arith.constant 1000000 : index
  %w = tir.weight dense_resource<shared> : tensor<1x3xf32> as !buffer
  %of_input = memref.alloc(%c3) : !buffer
  tir.call @double[%c3] ins(%x : !buffer) outs(%of_input : !buffer)
  %of_symbol = memref.alloc(%c3) : !buffer
  tir.call @double[%n] ins(%w : !buffer) outs(%of_symbol : !buffer)
  %broadcast = memref.alloc(%large) : !buffer
  tir.call @double[%c3] ins(%w : !buffer) outs(%broadcast : !buffer)
  return
}

// The failure is left for the run, with all that depends on it.
// CHECK-LABEL:   func @failed_check
// CHECK-COUNT-2:   tir.call
func.func @failed_check() {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %w = tir.weight dense<1.0> : tensor<4xf32> as !buffer
  %a = memref.alloc(%c4) : !buffer
  tir.call @double[%c4] ins(%w : !buffer) outs(%a : !buffer)
  %b = memref.alloc(%c3) : !buffer
  tir.call @double[%c3] ins(%a : !buffer) outs(%b : !buffer)
  return
}

// CHECK: shared: "0x040000000000803F0000004000004040"
{-# dialect_resources: { builtin: { shared: "0x040000000000803F0000004000004040" } } #-}

// -----

tir.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
}
func.func @main() {
  %c3 = arith.constant 3 : index
  // expected-error @+1 {{the data of a weight is elided}}
  %w = tir.weight dense_resource<__elided__> : tensor<3xf32> as memref<?xf32>
  %y = memref.alloc(%c3) : memref<?xf32>
  tir.call @k ins(%w : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
