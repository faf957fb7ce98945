// RUN: rabbet-opt %s --graph-convert-layout="layouts=NCHW4c:OIHW4i4o pin=true" | FileCheck %s

!x = tensor<2x8x6xf32>
!s = tensor<f32>

// CHECK-LABEL: func @blocks_that_do_not_divide_are_left_out
// CHECK:         graph.conv %arg0, %{{.+}} "NCW" * "OIW4o" -> "NCW4c" {{.*}} {layout_pinned}
// CHECK-NEXT:    graph.reshape %arg2 : tensor<1x1x6xf32> -> tensor<1x1x6x1xf32>
// CHECK-NEXT:    graph.add {{.*}} -> tensor<2x2x6x4xf32>
// CHECK-NEXT:    graph.transpose {{.*}} [0, 1, 3, 2]
// CHECK-NEXT:    graph.reshape {{.*}} -> tensor<2x8x6xf32>
func.func @blocks_that_do_not_divide_are_left_out(%x: tensor<2x3x6xf32>, %w: tensor<8x3x1xf32>, %k: tensor<1x1x6xf32>) -> !x {
  %0 = graph.conv %x, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [0] high [0] groups 1 : tensor<2x3x6xf32>, tensor<8x3x1xf32> -> !x
  %1 = graph.add %0, %k : !x, tensor<1x1x6xf32> -> !x
  return %1 : !x
}

// CHECK-LABEL: func @whole_blocks_follow
// CHECK:         graph.pool {{.*}} "NCW4c"
// CHECK-NEXT:    graph.pad {{.*}} low [0, 1, 0, 0]
// CHECK-NEXT:    graph.slice {{.*}} starts [0, 2, 0, 0] sizes [2, 1, 6, 4]
// CHECK-NEXT:    graph.concat {{.*}} axis 1
// CHECK-NEXT:    graph.reduce {{.*}} sum [1, 3]
// CHECK-NEXT:    graph.reshape
// CHECK-NEXT:    return
func.func @whole_blocks_follow(%x: !x, %fill: !s) -> tensor<2x1x6xf32> {
  %0 = graph.pool %x max "NCW" window [1] strides [1] dilations [1] low [0] high [0] : !x -> !x
  %1 = graph.pad %0, %fill constant low [0, 4, 0] high [0, 0, 0] : !x, !s -> tensor<2x12x6xf32>
  %2 = graph.slice %1 starts [0, 8, 0] sizes [2, 4, 6] steps [1, 1, 1] : tensor<2x12x6xf32> -> tensor<2x4x6xf32>
  %3 = graph.concat %2, %2 axis 1 : tensor<2x4x6xf32>, tensor<2x4x6xf32> -> !x
  %4 = graph.reduce %3 sum [1] : !x -> tensor<2x1x6xf32>
  return %4 : tensor<2x1x6xf32>
}

// CHECK-LABEL: func @broken_blocks_are_joined_first
// CHECK:         graph.pool
// CHECK:         %[[PLAIN:.+]] = graph.reshape {{.*}} -> tensor<2x8x6xf32>
// CHECK-NEXT:    graph.slice %[[PLAIN]] starts [0, 1, 0]
// CHECK-NEXT:    graph.softmax %[[PLAIN]] axis 1
// CHECK-NEXT:    graph.pad %[[PLAIN]]
func.func @broken_blocks_are_joined_first(%x: !x, %fill: !s) -> (tensor<2x4x6xf32>, !x, tensor<2x12x6xf32>) {
  %0 = graph.pool %x max "NCW" window [1] strides [1] dilations [1] low [0] high [0] : !x -> !x
  %1 = graph.slice %0 starts [0, 1, 0] sizes [2, 4, 6] steps [1, 1, 1] : !x -> tensor<2x4x6xf32>
  %2 = graph.softmax %0 axis 1 : !x -> !x
  %3 = graph.pad %0, %fill reflect low [0, 4, 0] high [0, 0, 0] : !x, !s -> tensor<2x12x6xf32>
  return %1, %2, %3 : tensor<2x4x6xf32>, !x, tensor<2x12x6xf32>
}
