#ifndef RABBET_LIB_BACKEND_CPU_GENERATOR_MACHINE_H
#define RABBET_LIB_BACKEND_CPU_GENERATOR_MACHINE_H

#include "mlir/IR/Operation.h"

namespace rabbet::cpu {

/// What the generator knows of a processor.
struct Machine {
  /// Of the sums' type, in a vector register.
  int64_t lanes;
  int64_t registers;

  bool hasHalfArithmetic = false;
  /// Sums are `f16`, not `f32`. Only `forProduct` sets it.
  bool sumsInHalf = false;

  /// Recent x86 and Arm cores alike start two vector multiply-adds and two
  /// loads a cycle, and finish a multiply-add in four.
  double fmasPerCycle = 2;
  double loadsPerCycle = 2;
  double fmaLatency = 4;
  /// What one core streams from main memory.
  double memoryBytesPerCycle = 6;

  /// The least that such cores have: blocks made for these sizes lose little
  /// on larger caches.
  int64_t level1Bytes = 32 << 10;
  int64_t level2Bytes = 512 << 10;
  int64_t lineBytes = 64;

  /// A tile's rows each take an address register, and x86 has about this many
  /// to spare.
  int64_t maxTileRows = 8;

  /// Whether a tile takes several steps between tests of its loop's end. For
  /// NEON and SSE, LLVM would mix those steps and spill.
  bool unrollsTiles = true;

  /// Work for one task: long enough that taking it costs under 1%, and short
  /// enough that threads end together.
  int64_t taskCycles = 16'000;

  /// Stands in for a size that is known only at run time.
  int64_t nominalSize = 64;

  /// The machine as a `tir.matmul` or `tir.conv` uses it: with twice the lanes
  /// if that multiplies and sums in `f16`.
  Machine forProduct(mlir::Operation *product) const;

  mlir::Type getSumType(mlir::MLIRContext *context) const;
  int64_t getSumBytes() const { return sumsInHalf ? 2 : 4; }

  double getMultiplyAddsPerCycle() const {
    return fmasPerCycle * static_cast<double>(lanes);
  }
};

/// Whether a `tir.matmul` or `tir.conv` may sum in `f16`.
bool allowsHalfSums(mlir::Operation *product);

/// The machine of the target of `op`; emits an error if there is none.
mlir::FailureOr<Machine> describeMachine(mlir::Operation *op);

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_GENERATOR_MACHINE_H
