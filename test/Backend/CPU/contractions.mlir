// DEFINE: %{target} = mtriple = "x86_64-linux-gnu", mcpu = "x86-64-v3"
// DEFINE: %{lower} = sed 's/TARGET/%{target}/' %s | rabbet-opt --graph-fuse --graph-to-tir
// These filters are all alike, so they are summed directly unless their mark is taken off.
// RUN: %{lower} --tir-cpu-pack-weights | FileCheck %s --check-prefix=DIRECT
// DEFINE: %{pack} = %{lower} | sed 's/{exact}//' | rabbet-opt --tir-cpu-pack-weights
// RUN: %{pack} | FileCheck %s
// RUN: %{pack} | rabbet-opt --tir-cpu-generate-contractions | FileCheck %s --check-prefix=TILE -DLANES=8
// REDEFINE: %{target} = mtriple = "x86_64-linux-gnu", mcpu = "x86-64-v3", winograd = false
// RUN: %{pack} | FileCheck %s --check-prefix=DIRECT
// REDEFINE: %{target} = mtriple = "x86_64-linux-gnu", mcpu = "x86-64-v4"
// RUN: %{pack} | rabbet-opt --tir-cpu-generate-contractions | FileCheck %s --check-prefix=TILE -DLANES=16
// REDEFINE: %{target} = mtriple = "aarch64-linux-gnu", mcpu = "generic"
// RUN: %{pack} | rabbet-opt --tir-cpu-generate-contractions | FileCheck %s --check-prefix=TILE -DLANES=4

// CHECK:  tir.kernel @pack_conv
// CHECK:  tir.conv {{.*}} {packing = {panel = 16 : i64, winograd = 4 : i64}}
// CHECK:  tir.call @pack_conv{{.*}} outs(%[[PACKED:.+]] :
// CHECK:  tir.call @conv{{.*}} ins(%{{.+}}, %[[PACKED]] :
// DIRECT: tir.conv {{.*}}packing = {panel = 16 : i64}}

// TILE-LABEL: tir.kernel @conv
// TILE-NOT:     tir.conv
// TILE:         tir.tasks
// TILE:           vector.fma {{.*}} : vector<[[LANES]]xf32>

!image = tensor<1x28x28x64xf32>
module attributes {tir.targets = [#tir.target<"llvm", {TARGET, mattr = ""}>]} {
  func.func @main(%x: !image) -> !image {
    %w = graph.constant dense<0.5> : tensor<64x64x3x3xf32>
    %0 = graph.conv %x, %w "NHWC" * "OIHW" -> "NHWC" strides [1, 1] dilations [1, 1] low [1, 1] high [1, 1] groups 1
        : !image, tensor<64x64x3x3xf32> -> !image
    return %0 : !image
  }
}
