// RUN: rabbet-opt %s --tir-opencl-emit --split-input-file --verify-diagnostics

// expected-error @below {{a kernel is not scheduled; run tir-opencl-schedule first}}
tir.kernel @unscheduled(%x: memref<?xf32>) attributes {tir.target = #tir.target<"opencl", {}>} {
  %c0 = arith.constant 0 : index
  %v = memref.load %x[%c0] : memref<?xf32>
}

// -----

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @six() kernel {
      // expected-error @below {{OpenCL has no type for 'vector<6xf32>'}}
      %v = arith.constant dense<0.0> : vector<6xf32>
      gpu.return
    }
  }
  tir.kernel @launcher(%n: index) attributes {tir.target = #tir.target<"opencl", {}>} {
    gpu.launch_func @kernels::@six blocks in (%n, %n, %n) threads in (%n, %n, %n)
  }
}

// -----

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @count(%x: memref<?xi32>) kernel {
      %i = gpu.global_id x
      %v = memref.load %x[%i] : memref<?xi32>
      // expected-error @below {{OpenCL has no form of 'math.ctpop'}}
      %bits = math.ctpop %v : i32
      memref.store %bits, %x[%i] : memref<?xi32>
      gpu.return
    }
  }
  tir.kernel @launcher(%n: index, %x: memref<?xi32>)
      attributes {tir.target = #tir.target<"opencl", {}>} {
    gpu.launch_func @kernels::@count blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%x : memref<?xi32>)
  }
}
