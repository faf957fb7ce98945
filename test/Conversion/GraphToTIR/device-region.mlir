// RUN: rabbet-opt %s --tir-set-targets=targets=opencl --graph-partition --graph-fuse --graph-to-tir \
// RUN:   | FileCheck %s

// A device's ops are fused, and their kernel is called from the one host function.
// CHECK:      tir.kernel @[[DEVICE:[a-z_0-9]+]]({{.*}} attributes {tir.target = #tir.target<"opencl"
// CHECK:        arith.addf
// CHECK-NOT:    tir.kernel
// CHECK:        math.tanh
// CHECK:      tir.kernel @[[HOST:[a-z_0-9]+]](
// CHECK-NOT:    tir.target
// CHECK:      func.func @main
// CHECK:        tir.check {{.*}}a device takes at most
// CHECK:        tir.call @[[DEVICE]]
// CHECK:        tir.call @[[HOST]]
// CHECK-NOT:  func.func
!t = tensor<?x2xf32, #graph.sizes<n>>
func.func @main(%x: !t) -> !t {
  %a = graph.add %x, %x : !t, !t -> !t
  %b = graph.tanh %a : !t
  %c = graph.exp %b {graph.target = "llvm"} : !t
  return %c : !t
}
