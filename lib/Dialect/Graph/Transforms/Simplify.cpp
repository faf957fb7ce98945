#include "Simplify.h"

#include "rabbet/Dialect/Graph/Transforms/Passes.h"

namespace rabbet::graph {

#define GEN_PASS_DEF_SIMPLIFYPASS
#include "rabbet/Dialect/Graph/Transforms/Passes.h.inc"

namespace {
struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    Rewrites rewrites(&getContext());
    addArithmeticPatterns(rewrites);
    addBroadcastPatterns(rewrites);
    addMovementPatterns(rewrites);
    addActivationRecognition(rewrites);
    addNormRecognition(rewrites);
    rewrites.apply(getOperation());

    // Attention takes in all that it can see, so it waits for a settled graph.
    addAttentionRecognition(rewrites);
    addWeightPatterns(rewrites);
    addLateArithmeticPatterns(rewrites);
    rewrites.apply(getOperation());
  }
};
} // namespace

} // namespace rabbet::graph
