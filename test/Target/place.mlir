// DEFINE: %{place} = rabbet-opt %mock %s --tir-set-targets=targets=mock --graph-place
// RUN: %{place} | FileCheck %s
// RUN: %{place}="pins=*%3Dllvm,last%3Dmock" | FileCheck %s --check-prefix=PINS
// RUN: rabbet-opt %s --graph-place | FileCheck %s --check-prefix=ALONE

// CHECK:  graph.matmul {{.*}} {graph.reason = "mock supports it", graph.target = "mock"}
// CHECK:  graph.sin {{.*}} {graph.reason = "mock declined it: it has no sin", graph.target = "llvm"}
// CHECK:  graph.relu {{.*}} {graph.reason = "mock supports it, but its region would have no heavy op", graph.target = "llvm"}

// PINS:   graph.matmul {{.*}} "pinned by '*=llvm'", graph.target = "llvm"}
// PINS:   graph.relu {{.*}} {graph.pinned, graph.reason = "pinned by 'last=mock'", graph.target = "mock"}

// ALONE-COUNT-3: {graph.reason = "the host is the only target", graph.target = "llvm"}

// RUN: not %{place}="pins=Sin%3Dmock" 2>&1 | FileCheck %s --check-prefix=DECLINED
// DECLINED: pinned by 'Sin=mock', but mock declined it: it has no sin; pin it to llvm, or not at all
// RUN: not %{place}="pins=Sin%3Dmok" 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: the pin 'Sin=mok': 'mok' is not in --target; did you mean 'mock'? The targets are: mock, llvm
// RUN: not %{place}="pins=Sin" 2>&1 | FileCheck %s --check-prefix=FORM
// FORM: a pin is SELECTOR=TARGET, not 'Sin'
// RUN: not rabbet-opt %s --graph-fuse --graph-place 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: graph-place needs a function @main of graph ops; run it before graph-fuse

!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %a = graph.matmul %x, %x : !t, !t -> !t loc("first"("MatMul"))
  %b = graph.sin %a : !t loc("middle"("Sin"))
  %c = graph.relu %b : !t loc("last"("Relu"))
  return %c : !t
}
