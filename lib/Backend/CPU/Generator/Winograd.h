// Winograd's F(m x m, 3 x 3): a tile of m x m outputs from (m + 2)^2 products
// instead of 9 m^2.

#ifndef RABBET_LIB_BACKEND_CPU_GENERATOR_WINOGRAD_H
#define RABBET_LIB_BACKEND_CPU_GENERATOR_WINOGRAD_H

#include "Machine.h"
#include "rabbet/Dialect/TIR/IR/Emitter.h"

namespace rabbet::cpu {

/// The values of m. Larger tiles lose too much accuracy in `f32`.
inline constexpr std::array<int64_t, 2> winogradTiles{2, 4};

/// Why the algorithm cannot compute `conv`; empty if it can.
llvm::StringRef findWinogradObstacle(tir::ConvOp conv);

struct WinogradChoice {
  /// m, or zero for the direct algorithm.
  int64_t tile = 0;
  llvm::StringRef reason;
};

struct WinogradCandidate {
  tir::ConvOp conv;
  /// How many sets of weights it runs with.
  int64_t uses;
  /// Receives the result.
  WinogradChoice *choice;
};

/// Takes the fastest tiles by a cost model, as far as the transformed weights
/// keep the artifact in proportion to the model's `weightBytes`.
void chooseWinogradTiles(llvm::ArrayRef<WinogradCandidate> candidates,
                         const Machine &machine, int64_t weightBytes);

/// One dimension of each transform, on `f32`.
tir::Values transformWinogradInput(tir::Emitter &e, mlir::ValueRange line);
tir::Values transformWinogradOutput(tir::Emitter &e, mlir::ValueRange line);

/// Both dimensions, from the taps that `read` gives.
void transformWinogradWeights(
    tir::Emitter &e, int64_t tile,
    llvm::function_ref<mlir::Value(int64_t, int64_t)> read,
    llvm::function_ref<void(int64_t, int64_t, mlir::Value)> write);

/// The inverse: gives the taps back, to within the rounding of the largest.
void recoverWinogradTaps(
    tir::Emitter &e, int64_t tile,
    llvm::function_ref<mlir::Value(int64_t, int64_t)> read,
    llvm::function_ref<void(int64_t, int64_t, mlir::Value)> write);

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_GENERATOR_WINOGRAD_H
