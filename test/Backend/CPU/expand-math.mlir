// RUN: rabbet-opt %s --split-input-file --verify-diagnostics \
// RUN:   --pass-pipeline='builtin.module(tir.kernel(tir-cpu-expand-math))' | FileCheck %s

module attributes {tir.targets = [#tir.target<"llvm", {mtriple = "x86_64-linux-gnu", mcpu = "x86-64"}>]} {
  // CHECK-LABEL: @baseline
  // CHECK-NOT:     math.{{exp|log|powf|tanh|erf|sin|cos|floor|ceil|roundeven}}
  // CHECK-NOT:     arith.remf
  // CHECK-NOT:     arith.{{extf|truncf}} {{.*}}f16
  tir.kernel @baseline(%i: index, %x: memref<?xf16>, %y: memref<?xbf16>) {
    %half = vector.load %x[%i] : memref<?xf16>, vector<4xf16>
    %0 = arith.extf %half : vector<4xf16> to vector<4xf32>
    %1 = math.exp %0 : vector<4xf32>
    %2 = math.log %1 : vector<4xf32>
    %3 = math.powf %2, %0 : vector<4xf32>
    %4 = math.tanh %3 : vector<4xf32>
    %5 = math.erf %4 : vector<4xf32>
    %6 = math.sin %5 : vector<4xf32>
    %7 = math.cos %6 : vector<4xf32>
    %8 = math.floor %7 : vector<4xf32>
    %9 = math.ceil %8 : vector<4xf32>
    %10 = math.roundeven %9 : vector<4xf32>
    %11 = arith.remf %10, %0 : vector<4xf32>
    %narrow = arith.truncf %11 : vector<4xf32> to vector<4xbf16>
    vector.store %narrow, %y[%i] : memref<?xbf16>, vector<4xbf16>
  }

  // A NaN fails the comparison, and so is what is selected.
  // CHECK-LABEL: @relu
  // CHECK:         %[[ZERO:.+]] = arith.constant 0.0
  // CHECK:         %[[X:.+]] = memref.load
  // CHECK-NEXT:    %[[BELOW:.+]] = arith.cmpf ogt, %[[ZERO]], %[[X]]
  // CHECK-NEXT:    arith.select %[[BELOW]], %[[ZERO]], %[[X]]
  // CHECK-NEXT:    memref.store
  tir.kernel @relu(%i: index, %x: memref<?xf32>) {
    %zero = arith.constant 0.0 : f32
    %element = memref.load %x[%i] : memref<?xf32>
    %result = arith.maximumf %zero, %element : f32
    memref.store %result, %x[%i] : memref<?xf32>
  }
}

// -----

module attributes {tir.targets = [#tir.target<"llvm", {mtriple = "x86_64-linux-gnu", mcpu = "x86-64-v3"}>]} {
  // CHECK-LABEL: @a_cube_is_two_products
  // CHECK:         %[[X:.+]] = memref.load
  // CHECK-NEXT:    %[[SQUARE:.+]] = arith.mulf %[[X]], %[[X]]
  // CHECK-NEXT:    %[[CUBE:.+]] = arith.mulf %[[SQUARE]], %[[X]]
  // CHECK-NEXT:    memref.store %[[CUBE]]
  tir.kernel @a_cube_is_two_products(%i: index, %x: memref<?xf32>) {
    %three = arith.constant 3.0 : f32
    %element = memref.load %x[%i] : memref<?xf32>
    %cube = math.powf %element, %three : f32
    memref.store %cube, %x[%i] : memref<?xf32>
  }

  // CHECK-LABEL: @exp_is_a_polynomial_with_no_branch
  // CHECK-NOT:     {{math.exp|scf.if|func.call}}
  // CHECK:         math.fma {{.*}} : vector<8xf32>
  // CHECK-NOT:     {{math.exp|scf.if|func.call}}
  // CHECK:         vector.store
  tir.kernel @exp_is_a_polynomial_with_no_branch(%i: index, %x: memref<?xf32>) {
    %elements = vector.load %x[%i] : memref<?xf32>, vector<8xf32>
    %powers = math.exp %elements : vector<8xf32>
    vector.store %powers, %x[%i] : memref<?xf32>, vector<8xf32>
  }

  // x86's own maximum would lose a NaN in one of its operands.
  // CHECK-LABEL: @a_maximum_of_two_values_keeps_a_nan
  // CHECK:         memref.load
  // CHECK-NEXT:    %[[Y:.+]] = memref.load
  // CHECK-NOT:     arith.maximumf
  // CHECK:         %[[IS_NAN:.+]] = arith.cmpf un{{[oe]}}, %[[Y]], %[[Y]]
  // CHECK:         %[[RESULT:.+]] = arith.select %[[IS_NAN]], %[[Y]]
  // CHECK-NEXT:    memref.store %[[RESULT]]
  tir.kernel @a_maximum_of_two_values_keeps_a_nan(%i: index, %x: memref<?xf32>, %y: memref<?xf32>) {
    %0 = memref.load %x[%i] : memref<?xf32>
    %1 = memref.load %y[%i] : memref<?xf32>
    %2 = arith.maximumf %0, %1 : f32
    memref.store %2, %x[%i] : memref<?xf32>
  }

  // This CPU converts float16, but not bfloat16.
  // CHECK-LABEL: @bfloat16_is_converted_through_its_bits
  // CHECK:         arith.extf %{{.+}} : f16 to f32
  // CHECK-NOT:     arith.truncf
  // CHECK:         arith.bitcast %{{.+}} : i16 to bf16
  tir.kernel @bfloat16_is_converted_through_its_bits(%i: index, %x: memref<?xf16>, %y: memref<?xbf16>) {
    %half = memref.load %x[%i] : memref<?xf16>
    %wide = arith.extf %half : f16 to f32
    %narrow = arith.truncf %wide : f32 to bf16
    memref.store %narrow, %y[%i] : memref<?xbf16>
  }
}

// -----

// What the CPU has an instruction for is left alone.
module attributes {tir.targets = [#tir.target<"llvm", {mtriple = "aarch64-linux-gnu"}>]} {
  // CHECK-LABEL: @native
  // CHECK:         arith.extf
  // CHECK-NEXT:    math.floor
  // CHECK-NEXT:    arith.maximumf
  // CHECK-NEXT:    arith.truncf
  tir.kernel @native(%i: index, %x: memref<?xf16>) {
    %half = memref.load %x[%i] : memref<?xf16>
    %0 = arith.extf %half : f16 to f32
    %1 = math.floor %0 : f32
    %2 = arith.maximumf %0, %1 : f32
    %narrow = arith.truncf %2 : f32 to f16
    memref.store %narrow, %x[%i] : memref<?xf16>
  }
}

// -----

module attributes {tir.targets = [#tir.target<"llvm", {mtriple = "aarch64-linux-gnu"}>]} {
  tir.kernel @unknown(%i: index, %x: memref<?xf32>) {
    %element = memref.load %x[%i] : memref<?xf32>
    // expected-error @+1 {{the CPU back end cannot compute 'math.cbrt' of 'f32'}}
    %root = math.cbrt %element : f32
  }
}
