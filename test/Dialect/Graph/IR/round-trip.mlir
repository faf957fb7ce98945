// Every op prints as it is written here, in both its own and the generic form.
// RUN: sed -n 's/^  %%[0-9]* = \(graph\..*\)/\1/p' %s | sed 's/%%[a-z0-9]*/%%/g' > %t.written
// RUN: rabbet-opt %s --mlir-print-op-generic | rabbet-opt > %t.mlir
// RUN: sed -n 's/^    %%[0-9]* = \(graph\..*\)/\1/p' %t.mlir | sed 's/%%[a-z0-9]*/%%/g' | diff %t.written -
// RUN: FileCheck %s < %t.mlir

// CHECK-LABEL: func @elementwise
func.func @elementwise(%x: tensor<4xf32>, %b: tensor<4xi1>, %s: tensor<f32>) {
  %0 = graph.abs %x : tensor<4xf32>
  %1 = graph.neg %x : tensor<4xf32>
  %2 = graph.relu %x : tensor<4xf32>
  %3 = graph.ceil %x : tensor<4xf32>
  %4 = graph.floor %x : tensor<4xf32>
  %5 = graph.round %x : tensor<4xf32>
  %6 = graph.sqrt %x : tensor<4xf32>
  %7 = graph.exp %x : tensor<4xf32>
  %8 = graph.log %x : tensor<4xf32>
  %9 = graph.sin %x : tensor<4xf32>
  %10 = graph.cos %x : tensor<4xf32>
  %11 = graph.tanh %x : tensor<4xf32>
  %12 = graph.erf %x : tensor<4xf32>
  %13 = graph.sigmoid %x : tensor<4xf32>
  %14 = graph.silu %x : tensor<4xf32>
  %15 = graph.gelu %x : tensor<4xf32>
  %16 = graph.gelu_tanh %x : tensor<4xf32>
  %17 = graph.not %b : tensor<4xi1>
  %18 = graph.add %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %19 = graph.sub %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %20 = graph.mul %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %21 = graph.div %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %22 = graph.rem %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %23 = graph.pow %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %24 = graph.min %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %25 = graph.max %x, %s : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %26 = graph.and %b, %b : tensor<4xi1>, tensor<4xi1> -> tensor<4xi1>
  %27 = graph.or %b, %b : tensor<4xi1>, tensor<4xi1> -> tensor<4xi1>
  %28 = graph.xor %b, %b : tensor<4xi1>, tensor<4xi1> -> tensor<4xi1>
  %29 = graph.compare %x, %s le : tensor<4xf32>, tensor<f32> -> tensor<4xi1>
  %30 = graph.select %b, %x, %s : tensor<4xi1>, tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %31 = graph.cast %x : tensor<4xf32> -> tensor<4xui8>
  %32 = graph.log1p %x : tensor<4xf32>
  %33 = graph.atan %x : tensor<4xf32>
  %34 = graph.bitcast %31 : tensor<4xui8> -> tensor<4xi8>
  %35 = graph.shift_left %34, %34 : tensor<4xi8>, tensor<4xi8> -> tensor<4xi8>
  %36 = graph.shift_right %31, %31 : tensor<4xui8>, tensor<4xui8> -> tensor<4xui8>
  return
}

func.func @sources() {
  %0 = graph.constant dense<1.250000e-01> : tensor<f32>
  %1 = graph.sizes [batch, 2 * length - 1, min("odd name", 3)] : tensor<3xi64>
  %2 = graph.iota axis 0 : tensor<?xi64, #graph.sizes<floordiv(length + 1, 2)>>
  return
}

func.func @movement(%x: tensor<2x6xf32>, %s: tensor<f32>, %i: tensor<2x1xi64>) {
  %0 = graph.reshape %x : tensor<2x6xf32> -> tensor<3x4xf32>
  %1 = graph.transpose %x [1, 0] : tensor<2x6xf32> -> tensor<6x2xf32>
  %2 = graph.broadcast %s : tensor<f32> -> tensor<?x6xf32, #graph.sizes<n>>
  %3 = graph.slice %x starts [0, 5] sizes [2, 3] steps [1, -2] : tensor<2x6xf32> -> tensor<2x3xf32>
  %4 = graph.concat %x, %2 axis 0 : tensor<2x6xf32>, tensor<?x6xf32, #graph.sizes<n>> -> tensor<?x6xf32, #graph.sizes<n + 2>>
  %5 = graph.pad %x, %s reflect low [0, 1] high [0, 2] : tensor<2x6xf32>, tensor<f32> -> tensor<2x9xf32>
  %6 = graph.gather %x, %i axis 0 : tensor<2x6xf32>, tensor<2x1xi64> -> tensor<2x1x6xf32>
  %7 = graph.gather_elements %x, %i axis 1 : tensor<2x6xf32>, tensor<2x1xi64> -> tensor<2x1xf32>
  %8 = graph.gather_nd %x, %i axis 1 : tensor<2x6xf32>, tensor<2x1xi64> -> tensor<2xf32>
  return
}

func.func @reductions(%x: tensor<2x6xf32>) {
  %0 = graph.reduce %x mean [1] : tensor<2x6xf32> -> tensor<2x1xf32>
  %1 = graph.softmax %x axis 1 log : tensor<2x6xf32> -> tensor<2x6xf32>
  %2 = graph.norm %x axes [0, 1] epsilon 2.500000e-01 centered : tensor<2x6xf32> -> tensor<2x6xf32>
  return
}

func.func @windows(%x: tensor<1x8x3xf32>, %w: tensor<4x3x3xf32>) {
  %0 = graph.conv %x, %w "NWC" * "OIW" -> "NCW2c" strides [2] dilations [1] low [1] high [0] groups 1 {layout_pinned} : tensor<1x8x3xf32>, tensor<4x3x3xf32> -> tensor<1x2x4x2xf32>
  %1 = graph.pool %x average "NWC" window [3] strides [1] dilations [2] low [1] high [1] {counted_low = #graph.sizes<1>} : tensor<1x8x3xf32> -> tensor<1x6x3xf32>
  return
}

func.func @contractions(%x: tensor<4x4xf32>, %b: tensor<1x4xi1>) {
  %0 = graph.matmul %x, %x : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = graph.attention %x, %x, %x scale 5.000000e-01 : tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %2 = graph.attention %x, %x, %x, %x keep %b scale 5.000000e-01 guarded : tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32> keep tensor<1x4xi1> -> tensor<4x4xf32>
  return
}

// CHECK:      graph.group : tensor<4xf32> {
// CHECK-NEXT:   %[[Y:.+]] = graph.relu %arg0
// CHECK-NEXT:   graph.yield %[[Y]] : tensor<4xf32>
func.func @group(%x: tensor<4xf32>) {
  %0 = graph.group : tensor<4xf32> {
    %1 = graph.relu %x : tensor<4xf32>
    graph.yield %1 : tensor<4xf32>
  }
  return
}
