// RUN: rabbet-opt %s --split-input-file --tir-to-llvm --verify-diagnostics

func.func @main(%n: index) {
  // expected-error @+1 {{memory is not planned; run tir-plan-memory first}}
  %buffer = memref.alloc(%n) : memref<?xf32>
  return
}

// -----

// expected-error @+1 {{a host function is one block that takes sizes and flat buffers}}
func.func @main(%x: tensor<4xf32>) {
  return
}

// -----

tir.kernel @k(%n: index) {
  // expected-error @+1 {{belongs in a host function}}
  %arena = tir.arena %n : memref<?xi8>
}

// -----

// Vectors must be one-dimensional by now.
tir.kernel @k(%n: index) {
  %tile = vector.broadcast %n : index to vector<2x4xindex>
  // expected-error @+1 {{failed to legalize operation 'vector.transpose'}}
  %mask = vector.transpose %tile, [1, 0] : vector<2x4xindex> to vector<4x2xindex>
}
