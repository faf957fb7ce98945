// RUN: rabbet-opt %s --graph-mixed-precision="keep=/head/*" | FileCheck %s --check-prefix=KEEP
// RUN: rabbet-opt %s --graph-mixed-precision="keep=Gemm" | FileCheck %s --check-prefix=KEEP
// RUN: rabbet-opt %s --graph-mixed-precision="planned=/body/MatMul:range" | FileCheck %s --check-prefix=PLAN
// RUN: rabbet-opt %s --graph-mixed-precision="ops=attention" | FileCheck %s --check-prefix=MASK

// A glob on its name, or its ONNX op, keeps a node wide.
// KEEP: graph.matmul {{.*}} -> tensor<4x4xf16>
// KEEP: graph.matmul {{.*}} -> tensor<4x4xf32>

// So does calibration's plan.
// PLAN: graph.matmul {{.*}} -> tensor<4x4xf32>
// PLAN: graph.matmul {{.*}} -> tensor<4x4xf16>

// Attention that is forced low keeps a wide mask.
// MASK: graph.attention {{.*}} : tensor<4x4xf16>, tensor<4x4xf16>, tensor<4x4xf16>, tensor<4x4xf32> -> tensor<4x4xf16>

!t = tensor<4x4xf32>
func.func @main(%x: !t, %mask: !t) -> !t {
  %0 = graph.matmul %x, %x : !t, !t -> !t loc("/body/MatMul"("MatMul"))
  %1 = graph.attention %0, %x, %x, %mask scale 1.0 : !t, !t, !t, !t -> !t
  %2 = graph.matmul %1, %x : !t, !t -> !t loc("/head/Gemm"("Gemm"))
  return %2 : !t
}
