// RUN: rabbet-opt %s --tir-plan-memory | FileCheck %s

!buffer = memref<?xf32>
tir.kernel @k(%x: !buffer, %y: !buffer) {
  %c0 = arith.constant 0 : index
}

// A chain needs two slots. Each is rounded up to 64 bytes.
// CHECK-LABEL: func @chain
// CHECK:         %[[ARENA:.+]] = tir.arena %c576
// CHECK:         memref.view %[[ARENA]][%c0]
// CHECK:         memref.view %[[ARENA]][%c448]
// CHECK:         memref.view %[[ARENA]][%c0]
func.func @chain(%x: !buffer) {
  %large = arith.constant 100 : index
  %small = arith.constant 17 : index
  %a = memref.alloc(%large) : !buffer
  %b = memref.alloc(%small) : !buffer
  %c = memref.alloc(%small) : !buffer
  tir.call @k ins(%x : !buffer) outs(%a : !buffer)
  tir.call @k ins(%a : !buffer) outs(%b : !buffer)
  tir.call @k ins(%b : !buffer) outs(%c : !buffer)
  return
}

// %b lies above both of its neighbours, whichever is larger at run time.
// CHECK-LABEL: func @symbolic
// CHECK:         %[[A:.+]] = arith.andi
// CHECK:         %[[C:.+]] = arith.andi
// CHECK:         %[[BELOW:.+]] = arith.maxsi %[[A]], %[[C]]
// CHECK:         %[[TOP:.+]] = arith.addi %[[BELOW]], %c64
// CHECK:         %[[ARENA:.+]] = tir.arena
// CHECK:         memref.view %[[ARENA]][%c0]
// CHECK:         memref.view %[[ARENA]][%[[BELOW]]]
// CHECK:         memref.view %[[ARENA]][%c0]
func.func @symbolic(%m: index, %n: index, %x: !buffer) {
  %a = memref.alloc(%m) : !buffer
  tir.call @k ins(%x : !buffer) outs(%a : !buffer)
  %one = arith.constant 1 : index
  %b = memref.alloc(%one) : !buffer
  tir.call @k ins(%a : !buffer) outs(%b : !buffer)
  %square = arith.muli %n, %n : index
  %c = memref.alloc(%square) : !buffer
  tir.call @k ins(%b : !buffer) outs(%c : !buffer)
  return
}

// A buffer lives for as long as a view of it is used.
// CHECK-LABEL: func @view_keeps_alive
// CHECK:         tir.arena %c128
func.func @view_keeps_alive(%x: !buffer) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %bytes = memref.alloc(%c16) : memref<?xi8>
  %a = memref.view %bytes[%c0][%c4] : memref<?xi8> to !buffer
  %b = memref.alloc(%c4) : !buffer
  tir.call @k ins(%x : !buffer) outs(%a : !buffer)
  tir.call @k ins(%x : !buffer) outs(%b : !buffer)
  tir.call @k ins(%a : !buffer) outs(%x : !buffer)
  return
}

// CHECK-LABEL: func @too_large_saturates
// CHECK:         tir.arena %c9223372036854775807
func.func @too_large_saturates(%x: !buffer) {
  %huge = arith.constant 4611686018427387904 : index
  %a = memref.alloc(%huge) : !buffer
  %b = memref.alloc(%huge) : !buffer
  tir.call @k ins(%a : !buffer) outs(%b : !buffer)
  return
}
