// RUN: rabbet-opt %s --tir-cpu-vectorize | FileCheck %s
// RUN: rabbet-opt %s --tir-cpu-distribute | FileCheck %s --check-prefix=TASKS

!buffer = memref<?xf32>
module attributes {tir.targets = [#tir.target<"llvm", {mtriple = "x86_64-linux-gnu", mcpu = "x86-64-v3", mattr = ""}>]} {

// CHECK-LABEL: @known_tail_is_a_shorter_vector
// CHECK:         scf.for
// CHECK:           vector.store {{.*}} vector<8xf32>
// CHECK:         vector.store {{.*}} vector<3xf32>
tir.kernel @known_tail_is_a_shorter_vector(%x: !buffer, %y: !buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c19 = arith.constant 19 : index
  scf.parallel (%i) = (%c0) to (%c19) step (%c1) {
    %0 = memref.load %x[%i] : !buffer
    memref.store %0, %y[%i] : !buffer
  }
}

// CHECK-LABEL: @unknown_tail_is_masked
// CHECK:         vector.store
// CHECK:         scf.if
// CHECK:           vector.maskedload
// CHECK:           vector.maskedstore
// TASKS-LABEL: @unknown_tail_is_masked
// TASKS:         tir.tasks
// TASKS:           scf.parallel
tir.kernel @unknown_tail_is_masked(%n: index, %x: !buffer, %y: !buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %0 = memref.load %x[%i] : !buffer
    memref.store %0, %y[%i] : !buffer
  }
}

// No vector straddles a multiple of 16, but some straddle one of 12.
// CHECK-LABEL: @remainders
// CHECK:         vector.load
// CHECK:         vector.gather
tir.kernel @remainders(%x: !buffer, %y: !buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c12 = arith.constant 12 : index
  %c16 = arith.constant 16 : index
  %c48 = arith.constant 48 : index
  scf.parallel (%i) = (%c0) to (%c48) step (%c1) {
    %aligned = arith.remui %i, %c16 : index
    %0 = memref.load %x[%aligned] : !buffer
    %straddles = arith.remui %i, %c12 : index
    %1 = memref.load %x[%straddles] : !buffer
    %2 = arith.addf %0, %1 : f32
    memref.store %2, %y[%i] : !buffer
  }
}

// CHECK-LABEL: @bounds_that_differ_stay_scalar
// CHECK-NOT:     vector
// CHECK:         scf.parallel
tir.kernel @bounds_that_differ_stay_scalar(%n: index, %x: !buffer, %y: !buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    scf.for %j = %c0 to %i step %c1 {
      %0 = memref.load %x[%j] : !buffer
      memref.store %0, %y[%i] : !buffer
    }
  }
}
}
