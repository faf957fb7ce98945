// RUN: rabbet-opt %mock %s --tir-set-targets="targets={mock, spare -ops=matmul,sin}" --graph-place \
// RUN:   | FileCheck %s --check-prefix=MOCK
// RUN: rabbet-opt %mock %s --tir-set-targets="targets={spare -ops=matmul,sin, mock}" --graph-place \
// RUN:   | FileCheck %s --check-prefix=SPARE
// RUN: rabbet-opt %s --tir-set-targets=targets=opencl --graph-place | FileCheck %s --check-prefix=DEVICE

// Of two targets that support an op, the earlier gets it.
// MOCK:  graph.matmul {{.*}} graph.target = "mock"}
// SPARE: graph.matmul {{.*}} graph.target = "spare"}

// A device declines an op by its types, and takes the rest.
// DEVICE: graph.matmul {{.*}} graph.target = "opencl"}
// DEVICE: graph.sin {{.*}} "opencl declined it: float64{{.*}} graph.target = "llvm"}

!t = tensor<2x2xf32>
!wide = tensor<2x2xf64>
func.func @main(%x: !t, %y: !wide) -> (!t, !wide) {
  %0 = graph.matmul %x, %x : !t, !t -> !t
  %1 = graph.sin %y : !wide
  return %0, %1 : !t, !wide
}
