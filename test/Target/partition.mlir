// RUN: rabbet-opt %mock %s --split-input-file --tir-set-targets="targets={mock -epilogue=add,tanh, spare -ops=matmul,sin,relu}" --graph-partition | FileCheck %s
// RUN: rabbet-opt %mock %s --split-input-file --tir-set-targets="targets={mock -epilogue=add,tanh, spare -ops=matmul,sin,relu}" --graph-place --graph-partition \
// RUN:   --graph-simplify --graph-convert-layout --graph-mixed-precision --graph-fuse | FileCheck %s --check-prefix=HOST

// A path through the host keeps two regions apart, despite their direct edge.
// CHECK-LABEL: func private @mock_0
// CHECK-SAME:    tir.target = #tir.target<"mock"
// CHECK-NEXT:    graph.matmul
// CHECK-NEXT:    return
// CHECK:       func private @mock_1
// CHECK-NEXT:    graph.matmul
// CHECK:       func @main
// CHECK-NEXT:    %[[A:.+]] = call @mock_0(%arg0)
// CHECK-NEXT:    %[[B:.+]] = graph.cos %[[A]] : tensor
// CHECK-NEXT:    call @mock_1(%[[A]], %[[B]])
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %a = graph.matmul %x, %x : !t, !t -> !t
  %b = graph.cos %a : !t
  %c = graph.matmul %a, %b : !t, !t -> !t
  return %c : !t
}

// -----

// A result is yielded once, however often it is used. A host op that stood
// between the region's ops goes after the call.
// CHECK-LABEL: func private @mock_0
// CHECK:         %[[A:.+]] = graph.matmul
// CHECK:         %[[C:.+]] = graph.relu
// CHECK:         return %[[A]], %[[C]] :
// CHECK:       func @main
// CHECK-NEXT:    %[[R:.+]]:2 = call @mock_0(%arg0)
// CHECK-NEXT:    %[[B:.+]] = graph.cos %[[R]]#0
// CHECK-NEXT:    return %[[R]]#0, %[[R]]#0, %[[B]], %[[R]]#1, %arg0
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> (!t, !t, !t, !t, !t) {
  %a = graph.matmul %x, %x : !t, !t -> !t
  %b = graph.cos %a : !t
  %c = graph.relu %a : !t
  return %a, %a, %b, %c, %x : !t, !t, !t, !t, !t
}

// -----

// Splats go inside. Weights, and arithmetic on them, come in as arguments.
// CHECK-LABEL: func private @mock_0
// CHECK-NEXT:    graph.constant dense<3.0
// CHECK:       func @main
// CHECK-NEXT:    graph.constant dense<{{\[}}[1.0
// CHECK-NEXT:    %[[W:.+]] = graph.relu
// CHECK-NEXT:    call @mock_0(%arg0, %[[W]])
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %three = graph.constant dense<3.0> : !t
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %v = graph.relu %w : !t
  %a = graph.matmul %x, %v : !t, !t -> !t
  %b = graph.add %a, %three : !t, !t -> !t
  return %b : !t
}

// -----

// A composite's ops are adjacent, and need no support of their own. The host's
// passes leave them alone.
// CHECK-LABEL: func private @mock_0
// CHECK-NEXT:    graph.relu %arg0 : tensor
// CHECK-NEXT:    graph.conv {{.*}} {graph.composite = ["conv-epilogue", 1]}
// CHECK-NEXT:    graph.add {{.*}} {graph.composite = ["conv-epilogue", 1]}
// CHECK-NEXT:    graph.tanh {{.*}} {graph.composite = ["conv-epilogue", 1]}
// HOST:          graph.conv {{.*}} "NCW" * "OIW" -> "NCW" {{.*}} -> tensor<1x4x8xf32>
// HOST-NEXT:     graph.add
// HOST-NEXT:     graph.tanh
// HOST-NEXT:     return
!t = tensor<1x4x8xf32>
func.func @main(%x: !t, %w: tensor<4x4x1xf32>) -> !t {
  %a = graph.conv %x, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [0] high [0] groups 1 : !t, tensor<4x4x1xf32> -> !t
  %r = graph.relu %x : !t
  %b = graph.add %a, %r : !t, !t -> !t
  %c = graph.tanh %b : !t
  return %c : !t
}

// -----

// A region with no heavy op stays on the host, unless it is pinned.
// CHECK-LABEL: func private @mock_0
// CHECK-NEXT:    graph.add {{.*}} : tensor
// CHECK:       func @main
// CHECK-NEXT:    graph.relu
// CHECK-NEXT:    graph.cos
// CHECK-NEXT:    call @mock_0
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %a = graph.relu %x : !t
  %b = graph.cos %a : !t
  %c = graph.add %b, %x {graph.target = "mock"} : !t, !t -> !t
  return %c : !t
}

// -----

// What the first target gives back is offered to the next.
// CHECK-LABEL: func private @spare_0
// CHECK-NEXT:    graph.matmul
// CHECK-NEXT:    graph.sin
// CHECK-NEXT:    graph.relu
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %a = graph.matmul %x, %x {graph.target = "spare"} : !t, !t -> !t
  %b = graph.sin %a : !t
  %c = graph.relu %b : !t
  return %c : !t
}

// -----

// An op that could run early waits for the region that needs it.
// CHECK-LABEL: func private @mock_0
// CHECK-NEXT:    graph.relu
// CHECK-NEXT:    graph.matmul
// CHECK:       func private @mock_1
// CHECK-NOT:   func private
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %early = graph.relu %x : !t
  %a = graph.matmul %x, %x : !t, !t -> !t
  %b = graph.cos %a : !t
  %c = graph.matmul %b, %early : !t, !t -> !t
  return %c : !t
}
