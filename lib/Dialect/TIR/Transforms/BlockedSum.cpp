#include "rabbet/Dialect/TIR/Transforms/BlockedSum.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::tir;

/// Blocks need a second set of sums, which a GPU keeps in registers. Most
/// layers are shorter than this, and err by about 2e-6 without them.
static constexpr int64_t longestPlainSum = 8192;

bool tir::isLongSum(Index terms) {
  return terms.getConstant().value_or(INT64_MAX) > longestPlainSum;
}

/// Blocks grow once there would be thousands, since adding those up is a long
/// sum too.
static Index chooseBlockTerms(Index terms) {
  constexpr int64_t shortest = 1024, longest = 32768, manyBlocks = 4096;
  return min(max(terms / manyBlocks, shortest), longest);
}

Values tir::sumInBlocks(Emitter &e, const SumLoop &loop, ValueRange sums,
                        function_ref<Values(Index, ValueRange)> body) {
  if (!isLongSum(loop.terms) ||
      !isa<FloatType>(getElementTypeOrSelf(sums.front())))
    return e.loop(loop.begin, loop.end, loop.step, sums, body);

  Index blocks = max(ceilDiv(loop.terms, chooseBlockTerms(loop.terms)), 1);
  Index steps = ceilDiv(max(loop.end - loop.begin, 1), loop.step);
  Index span = ceilDiv(steps, blocks) * loop.step;
  Values zeros(llvm::map_range(
      sums, [&](Value sum) { return e.number(sum.getType(), 0); }));
  auto addBlock = [&](Index first, ValueRange before) {
    Values block =
        e.loop(first, min(first + span, loop.end), loop.step, zeros, body);
    for (auto [sum, total] : llvm::zip(block, before))
      sum = e.emit<arith::AddFOp>(total, sum);
    return block;
  };
  return e.loop(loop.begin, loop.end, span, sums, addBlock);
}
