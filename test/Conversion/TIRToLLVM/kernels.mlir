// RUN: rabbet-opt %s --split-input-file --tir-to-llvm | FileCheck %s

// A task gets buffers that are still known to be distinct. Constants and views
// are not captured, and its stack memory is taken once.
// CHECK-LABEL: llvm.func internal @kernel.copy.task0.body(
// CHECK-SAME:    %arg0: !llvm.ptr, %arg1: i64, %arg2: !llvm.ptr {llvm.noalias},
// CHECK-SAME:    %arg3: !llvm.ptr {llvm.noalias}, %arg4: !llvm.ptr {llvm.noalias}, %arg5: i64)
// CHECK:         llvm.alloca
// CHECK:         llvm.br
// CHECK-LABEL: llvm.func internal @kernel.copy.task0(%arg0: !llvm.ptr, %arg1: i64, %arg2: !llvm.ptr)
// CHECK:         llvm.call @kernel.copy.task0.body
// CHECK-LABEL: llvm.func hidden @kernel.copy(
// CHECK-SAME:    %arg0: !llvm.ptr, %arg1: i64, %arg2: !llvm.ptr {llvm.noalias}, %arg3: !llvm.ptr {llvm.noalias}) -> i32
// CHECK:         llvm.mlir.addressof @kernel.copy.task0
tir.kernel @copy(%n: index, %bytes: memref<?xi8>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = memref.view %bytes[%c0][] : memref<?xi8> to memref<64xf32>
  %threads = tir.threads
  tir.tasks %threads scratch %c0 {
  ^bb0(%task: index, %scratch: memref<?xi8>):
    scf.for %i = %c0 to %n step %c1 {
      %spare = memref.alloca() : memref<4xf32>
      %element = memref.load %x[%i] : memref<64xf32>
      memref.store %element, %spare[%c0] : memref<4xf32>
      memref.store %element, %y[%task] : memref<?xf32>
    }
  }
}

// -----

// A buffer that is picked at run time may be any of the others.
// CHECK-LABEL: llvm.func internal @kernel.pick.task0.body(
// CHECK-NOT:     llvm.noalias
// CHECK-LABEL: llvm.func hidden @kernel.pick(
tir.kernel @pick(%n: index, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %first = arith.cmpi eq, %n, %c0 : index
  %either = arith.select %first, %x, %y : memref<?xf32>
  tir.tasks %n scratch %c0 {
  ^bb0(%task: index, %scratch: memref<?xi8>):
    %element = memref.load %either[%task] : memref<?xf32>
    memref.store %element, %y[%task] : memref<?xf32>
  }
}

// -----

// CHECK-LABEL: llvm.func hidden @kernel.vectors(
// CHECK:         llvm.icmp "slt" {{.*}} : vector<8xi32>
// CHECK:         llvm.intr.masked.load {{.*}}alignment = 4
// CHECK:         llvm.intr.masked.gather
// CHECK:         llvm.intr.fmuladd
// CHECK:         llvm.intr.fmuladd
// CHECK:         llvm.store {{.*}}alignment = 4
// CHECK:         llvm.intr.vector.reduce.fadd{{.*}}reassoc
// CHECK:         llvm.intr.masked.scatter
// CHECK-NOT:     unrealized_conversion_cast
tir.kernel @vectors(%n: index, %x: memref<?xf32>, %y: memref<?xf32>) {
  %zero = arith.constant dense<0.0> : vector<8xf32>
  %mask = vector.create_mask %n : vector<8xi1>
  %a = vector.maskedload %x[%n], %mask, %zero : memref<?xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  %lanes = vector.step : vector<8xindex>
  %stride = vector.broadcast %n : index to vector<8xindex>
  %offsets = arith.floordivsi %lanes, %stride : vector<8xindex>
  %b = vector.gather %x[%n][%offsets], %mask, %zero : memref<?xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  %c = math.fma %a, %b, %a : vector<8xf32>
  %d = vector.fma %c, %b, %a : vector<8xf32>
  %half = vector.extract_strided_slice %d {offsets = [4], sizes = [4], strides = [1]} : vector<8xf32> to vector<4xf32>
  vector.store %half, %y[%n] : memref<?xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %d : vector<8xf32> into f32
  %pair = vector.from_elements %sum, %sum : vector<2xf32>
  %wide = vector.insert_strided_slice %pair, %d {offsets = [2], strides = [1]} : vector<2xf32> into vector<8xf32>
  %few = vector.constant_mask [3] : vector<8xi1>
  memref.prefetch %x[%n], read, locality<3>, data : memref<?xf32>
  vector.scatter %y[%n][%offsets], %few, %wide : memref<?xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32>
}

// -----

// bf16 is only ever moved, so it is held as bits.
// CHECK-LABEL: llvm.func hidden @kernel.bfloat(
// CHECK-NOT:     bf16
// CHECK:         llvm.mlir.constant(dense<16256> : vector<4xi16>)
// CHECK-NOT:     bf16
tir.kernel @bfloat(%n: index, %y: memref<?xbf16>) {
  %one = arith.constant dense<1.0> : vector<4xbf16>
  vector.store %one, %y[%n] : memref<?xbf16>, vector<4xbf16>
}

// -----

// A conversion out of range must not poison an index.
// CHECK-LABEL: llvm.func hidden @kernel.to_integer(
// CHECK:         %[[RAW:.+]] = llvm.fptosi
// CHECK:         llvm.freeze %[[RAW]]
tir.kernel @to_integer(%n: index, %x: memref<?xf32>, %y: memref<?xi64>) {
  %float = memref.load %x[%n] : memref<?xf32>
  %integer = arith.fptosi %float : f32 to i64
  memref.store %integer, %y[%n] : memref<?xi64>
}
