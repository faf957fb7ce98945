// RUN: rabbet-opt %s --tir-merge-kernels | FileCheck %s --implicit-check-not=tir.kernel

// CHECK: tir.kernel @copy
tir.kernel @copy(%i: index, %x: memref<?xf32>, %y: memref<?xf32>) {
  %element = memref.load %x[%i] : memref<?xf32> loc("a")
  memref.store %element, %y[%i] : memref<?xf32>
}
tir.kernel @same(%j: index, %a: memref<?xf32>, %b: memref<?xf32>) {
  %element = memref.load %a[%j] : memref<?xf32> loc("b")
  memref.store %element, %b[%j] : memref<?xf32>
}
// CHECK: tir.kernel @wired_otherwise
tir.kernel @wired_otherwise(%i: index, %x: memref<?xf32>, %y: memref<?xf32>) {
  %element = memref.load %y[%i] : memref<?xf32>
  memref.store %element, %x[%i] : memref<?xf32>
}
// CHECK: tir.kernel @other_target
tir.kernel @other_target(%i: index, %x: memref<?xf32>, %y: memref<?xf32>)
    attributes {tir.target = #tir.target<"other", {}>} {
  %element = memref.load %x[%i] : memref<?xf32>
  memref.store %element, %y[%i] : memref<?xf32>
}
tir.kernel @unused(%i: index) {
  %c0 = arith.constant 0 : index
}

// CHECK:      tir.call @copy
// CHECK-NEXT: tir.call @copy
// CHECK-NEXT: tir.call @wired_otherwise
// CHECK-NEXT: tir.call @other_target
func.func @main(%i: index, %x: memref<?xf32>) {
  %y = tir.output 0 [] : memref<?xf32>
  tir.call @copy[%i] ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  tir.call @same[%i] ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  tir.call @wired_otherwise[%i] ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  tir.call @other_target[%i] ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
