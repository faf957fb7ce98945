// RUN: rabbet-opt %s --tir-plan-device-memory | FileCheck %s

!d = memref<?xf32, "npu">
tir.kernel @fill(%y: memref<?xf32>) {}
tir.kernel @step(%x: memref<?xf32>, %y: memref<?xf32>) {}

// The largest buffer gets the first slot, and the host's is left alone.
// CHECK-LABEL: func @a_chain_takes_two_slots
// CHECK:         tir.device_slot 1 [%c8]
// CHECK:         tir.device_slot 0 [%c64]
// CHECK:         tir.device_slot 1 [%c8]
// CHECK:         tir.device_slot 0 [%c8]
// CHECK:         memref.alloc
func.func @a_chain_takes_two_slots() {
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %a = memref.alloc(%c8) : !d
  tir.call @fill outs(%a : !d)
  %b = memref.alloc(%c64) : !d
  tir.call @step ins(%a : !d) outs(%b : !d)
  %c = memref.alloc(%c8) : !d
  tir.call @step ins(%b : !d) outs(%c : !d)
  %d = memref.alloc(%c8) : !d
  tir.call @step ins(%c : !d) outs(%d : !d)
  %host = memref.alloc(%c8) : memref<?xf32>
  tir.copy %d to %host[%c8] : !d to memref<?xf32>
  return
}

// The next trip reads %outer again.
// CHECK-LABEL: func @a_loop_keeps_what_it_reads
// CHECK:         tir.device_slot 0
// CHECK:         scf.for
// CHECK:           tir.device_slot 1
// CHECK:           tir.device_slot 2
func.func @a_loop_keeps_what_it_reads(%n: index) {
  %outer = memref.alloc(%n) : !d
  tir.call @fill outs(%outer : !d)
  scf.for %i = %n to %n step %n {
    %a = memref.alloc(%i) : !d
    tir.call @step ins(%outer : !d) outs(%a : !d)
    %b = memref.alloc(%i) : !d
    tir.call @step ins(%a : !d) outs(%b : !d)
  }
  return
}
