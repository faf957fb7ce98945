// RUN: rabbet-opt %s --graph-convert-layout="layouts=NHWC:HWIO,NCHW2c ops=Conv,nn.max_pool1d pin=true" | FileCheck %s --check-prefix=EACH
// EACH: graph.conv {{.*}} "NWC" * "WIO" -> "NWC" {{.*}} {layout_pinned}
// EACH: graph.pool {{.*}} "NCW2c" {{.*}} {layout_pinned}

// The target's default comes second, and changes nothing that the user chose.
// RUN: rabbet-opt %s --graph-convert-layout="layouts=NCHW2c:default ops=conv pin=true" --graph-convert-layout | FileCheck %s --check-prefix=FOLLOWS
// FOLLOWS:      graph.conv {{.*}} "NCW2c" * "OIW" -> "NCW2c"
// FOLLOWS-NEXT: graph.pool {{.*}} "NCW2c"

// RUN: rabbet-opt %s --graph-convert-layout="layouts=NCHW2c" --graph-convert-layout="layouts=NCDHW pin=true" | FileCheck %s --check-prefix=BACK
// BACK:      func @main
// BACK-NEXT:   graph.conv %arg0, %arg1 "NCW"
// BACK-NEXT:   graph.pool {{.*}} "NCW"
// BACK-NEXT:   return

// A conversion takes the name of the node that it serves, and gives it to no other.
// RUN: rabbet-opt %s --graph-convert-layout --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=NAMES
// NAMES:      graph.transpose {{.*}} loc("c"("Conv"))
// NAMES-NEXT: graph.conv {{.*}} loc("c"("Conv"))
// NAMES-NEXT: graph.pool {{.*}} loc("p"("MaxPool"))
// NAMES-NEXT: graph.transpose {{.*}} loc("p"("MaxPool"))

// RUN: rabbet-opt %s --graph-convert-layout="ops=nn.conv2d,Resize pin=true" 2>&1 | FileCheck %s --check-prefix=MISS
// MISS: warning: the layout for 'nn.conv2d' has no effect: the model has no such op
// MISS: warning: the layout for 'Resize' has no effect: that op follows the layout of its input

// RUN: not rabbet-opt %s --graph-convert-layout="layouts=NHWX" 2>&1 | FileCheck %s --check-prefix=DATA
// DATA: error: unknown layout 'NHWX'. Choices: NCHW, NHWC
// RUN: not rabbet-opt %s --graph-convert-layout="layouts=NHWC:NHWC" 2>&1 | FileCheck %s --check-prefix=KERNEL
// KERNEL: error: unknown kernel layout 'NHWC'. Choices: default, OIHW, HWIO
// RUN: not rabbet-opt %s --graph-convert-layout="ops=nn.conv2" 2>&1 | FileCheck %s --check-prefix=OP
// OP: error: unknown op for a layout 'nn.conv2'; did you mean 'nn.conv2d'? Choices: conv, pool
// RUN: not rabbet-opt %s --graph-convert-layout="ops=conv,conv" 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: 'conv' is listed twice
// RUN: not rabbet-opt %s --graph-convert-layout="layouts=NHWC,NCHW ops=conv" 2>&1 | FileCheck %s --check-prefix=NUMBER
// NUMBER: error: 2 layouts do not fit 1 listed ops; give one layout for all ops, or one for each

!x = tensor<2x4x6xf32>

func.func @main(%x: !x, %w: tensor<4x4x1xf32>) -> !x {
  %0 = graph.conv %x, %w "NCW" * "OIW" -> "NCW" strides [1] dilations [1] low [0] high [0] groups 1 : !x, tensor<4x4x1xf32> -> !x loc("c"("Conv"))
  %1 = graph.pool %0 max "NCW" window [1] strides [1] dilations [1] low [0] high [0] : !x -> !x loc("p"("MaxPool"))
  return %1 : !x
}
