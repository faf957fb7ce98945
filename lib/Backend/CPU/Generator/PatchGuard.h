// Winograd's rounding error follows the largest value in a whole patch, where
// the direct algorithm's follows the largest in each output's window. The guard
// tells whether those are close enough, from the values that the input
// transform reads anyway.

#ifndef RABBET_LIB_BACKEND_CPU_GENERATOR_PATCHGUARD_H
#define RABBET_LIB_BACKEND_CPU_GENERATOR_PATCHGUARD_H

#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::cpu {

/// A patch is divided into cells of two pixels by two, and each 3x3 window
/// covers a whole cell. A *peak* is the largest magnitude in a cell, as the
/// bits of an `f32`, which order as integers do and put NaN above infinity.
class PatchGuard {
public:
  static constexpr int64_t cellSide = 2;

  /// The first output, along one axis of the patch, whose window covers `cell`.
  static tir::Index getFirstOutput(tir::Index cell) {
    return max(cell * cellSide - 1, 0);
  }

  /// Raises a vector of peaks to the magnitudes of a vector of `f32`.
  static mlir::Value raise(tir::Emitter &e, mlir::Value peaks,
                           mlir::Value inputs);

  /// The same for magnitudes that are first multiplied by `scales`.
  static mlir::Value raise(tir::Emitter &e, mlir::Value peaks,
                           mlir::Value inputs, mlir::Value scales);

  /// The highest lane of `peaks`.
  static mlir::Value reduce(tir::Emitter &e, mlir::Value peaks);

  /// Has seen no cell.
  explicit PatchGuard(tir::Emitter &e);
  /// Goes on from the `getState` of another, as in a loop.
  PatchGuard(tir::Emitter &e, mlir::ValueRange state)
      : e(e), highest(state[0]), lowest(state[1]) {}
  tir::Values getState() const { return {highest, lowest}; }

  /// A cell's peak is the highest lane in any of `peaks`. It is not `needed` if
  /// only the windows of outputs past the image's edge cover it.
  void addCell(mlir::ValueRange peaks, mlir::Value needed);

  /// Whether Winograd's algorithm may take the patch. It may if all is zero.
  mlir::Value isSafe();

private:
  tir::Emitter &e;
  /// Of all cells' peaks, and of the needed cells' peaks.
  mlir::Value highest, lowest;
};

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_GENERATOR_PATCHGUARD_H
