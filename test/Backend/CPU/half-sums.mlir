// DEFINE: %{target} = mtriple = "aarch64-linux-gnu", mcpu = "cortex-a76"
// DEFINE: %{generate} = sed 's/TARGET/%{target}/' %s | rabbet-opt --graph-fuse --graph-to-tir --tir-cpu-pack-weights --tir-cpu-generate-contractions
// RUN: %{generate} 2>&1 | FileCheck %s --check-prefix=NATIVE
// REDEFINE: %{target} = mtriple = "aarch64-linux-gnu", mcpu = "cortex-a53"
// RUN: %{generate} 2>&1 | FileCheck %s --check-prefix=WIDE

// Sums are narrow where the op allows it and the CPU has the arithmetic.
// NATIVE-NOT: warning
// NATIVE:     vector.fma {{.*}} : vector<8xf16>
// NATIVE:     vector.fma {{.*}} : vector<4xf32>

// WIDE:     warning: this CPU accumulates in float32
// WIDE-NOT: vector.fma {{.*}}xf16>
// WIDE:     vector.fma {{.*}} : vector<4xf32>

!square = tensor<24x24xf16>
module attributes {tir.targets = [#tir.target<"llvm", {TARGET, mattr = ""}>]} {
  func.func @main(%x: !square, %w: !square) -> !square {
    %0 = graph.matmul %x, %w {accumulation = f16} : !square, !square -> !square
    %1 = graph.matmul %0, %w : !square, !square -> !square
    return %1 : !square
  }
}
