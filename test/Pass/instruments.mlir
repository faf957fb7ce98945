// RUN: rabbet-opt %s --cse --canonicalize -o %t --print-pass-times 2>&1 | FileCheck %s --check-prefix=TIMES
// TIMES:      {{^}}cse: {{[0-9.]+}} ms [{{[0-9.]+}} ms] ({{[0-9.]+}}%; {{[0-9.]+}}%)
// TIMES-NEXT: {{^}}canonicalize:

// RUN: rabbet-opt %s --cse --symbol-dce -o %t --print-op-counts 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS:      cse: 7 -> 6 ops (graph.add -1)
// COUNTS-NEXT: symbol-dce: 6 -> 6 ops{{$}}

// RUN: rabbet-opt %s --symbol-dce --cse -o %t --print-ir-before cse --print-ir-after cse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=IR --implicit-check-not="Print IR" --implicit-check-not=0x4000
// IR:         // Print IR before: cse
// IR:           dense_resource<w>
// IR-COUNT-2:   graph.add
// IR:         // Print IR after: cse
// IR:           graph.add
// IR-NEXT:      graph.mul

// Locations stay, since the input has them.
// RUN: FileCheck %s --check-prefix=OUTPUT < %t
// OUTPUT: loc("scale"(
// OUTPUT: w: "0x4000

// The reproducer holds the failing pass and its input, and fails the same way.
// RUN: rm -f %t.mlir
// RUN: not rabbet-opt %s --cse --tir-to-llvm --symbol-dce --crash-reproducer %t.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FAILURE
// RUN: FileCheck %s --check-prefix=REPRODUCER < %t.mlir
// RUN: not rabbet-opt %t.mlir --run-reproducer 2>&1 | FileCheck %s --check-prefix=FAILURE
// FAILURE: error: a host function
// REPRODUCER:      graph.add
// REPRODUCER-NEXT: graph.mul
// REPRODUCER:      pipeline: "builtin.module(tir-to-llvm)"

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = graph.constant dense_resource<w> : tensor<2xf32>
  %a = graph.add %x, %w : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32>
  %b = graph.add %x, %w : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32>
  %y = graph.mul %a, %b : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32> loc("scale"("Mul"))
  return %y : tensor<2xf32>
}

{-#
  dialect_resources: { builtin: { w: "0x400000000000803F00000040" } }
#-}
