// Attention without a score matrix. Lanes run across a panel of queries, so
// keys and values are the scalars of a tile, and the softmax combines whole
// vectors. Keys go by in blocks; what has been summed is rescaled whenever a
// block raises the maximum.

#include "Contractions.h"
#include "Tile.h"
#include "rabbet/Dialect/TIR/Transforms/BlockedSum.h"
#include "rabbet/Dialect/TIR/Transforms/OnlineSoftmax.h"
#include "rabbet/Dialect/TIR/Transforms/Widener.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::cpu;
using tir::Index;
using tir::Indices;
using tir::Values;

namespace {
class Attention {
public:
  Attention(tir::AttentionOp op, const Machine &machine)
      : e(op), op(op), machine(machine), queries(e.index(op.getQueries())),
        keys(e.index(op.getKeys())), depth(e.index(op.getDepth())),
        valueDepth(e.index(op.getValueDepth())),
        vectors(chooseTileVectors(machine, std::nullopt)),
        panel(vectors * machine.lanes),
        blockKeys(machine.level1Bytes / 2 / (panel * int64_t{sizeof(float)})),
        keysTogether(llvm::divideCeilSigned(6, vectors)),
        keepsLost(isLongSum(keys)) {}

  void emit() {
    // Too few queries for a panel go one at a time; only one of the two runs.
    Value isFew = e.less(queries, panel);
    Index heads = e.index(op.getBatch());
    Index singles = e.select(isFew, queries, 0);
    Index panels = e.select(isFew, 0, ceilDiv(queries, panel));
    if (singles != 0)
      emitTasks(e, heads * singles, e.select(isFew, keys, 0) + depth,
                [&](const Task &task) {
                  start(task, task.number / singles, task.number % singles);
                  emitSingle();
                });
    if (panels != 0)
      emitTasks(e, heads * panels, getValueOffset(e.select(isFew, 0, keys), 0),
                [&](const Task &task) {
                  start(task, task.number / panels,
                        min(task.number % panels * panel, queries - panel));
                  whenStale(e, task, head, [&] { gatherHead(); });
                  emitPanel();
                });
  }

private:
  void start(const Task &task, Index taskHead, Index taskQuery) {
    scratch = task.scratch;
    head = taskHead;
    query = taskQuery;
  }

  Value read(Region &operand, Index row, Index column) {
    return e.convertFloat(e.call(operand, {head, row, column}), e.getF32Type());
  }
  Value add(Value a, Value b) { return e.emit<arith::AddFOp>(a, b); }
  Value mul(Value a, Value b) { return e.emit<arith::MulFOp>(a, b); }

  /// The sum of `count` terms, with lanes across the terms.
  Value addUp(Index count, function_ref<Value(Index)> term) {
    constexpr int64_t piece = 1024;
    auto addPiece = [&](Index first, ValueRange before) -> Values {
      return {e.reduce(
          min(count - first, piece), before[0],
          [&](Index at) { return term(first + at); },
          [&](Value a, Value b) { return add(a, b); })};
    };
    return sumInBlocks(e, {0, count, piece, count}, e.number(e.getF32Type(), 0),
                       addPiece)[0];
  }

  /// The one-row form, with lanes across the depth. Scratch memory holds the
  /// query, then a weight for each key.
  void emitSingle() {
    Value zero = e.number(e.getF32Type(), 0);
    auto loadWeight = [&](Index key) { return e.load(scratch, depth + key); };
    e.parallel(depth, [&](ArrayRef<Index> at) {
      e.store(read(op.getQuery(), query, at[0]), scratch, at[0]);
    });
    Value lowest = emitFirstPeak(e, e.getF32Type());
    Value peak =
        e.loop(0, keys, 1, lowest, [&](Index key, ValueRange best) -> Values {
          auto term = [&](Index k) {
            Value left = e.load(scratch, k);
            return mul(left, read(op.getKey(), key, k));
          };
          Value score =
              e.call(op.getScore(), {head, query, key}, addUp(depth, term));
          e.store(score, scratch, depth + key);
          return {emitHigher(e, score, best[0])};
        })[0];
    e.parallel(keys, [&](ArrayRef<Index> at) {
      e.store(emitWeight(e, loadWeight(at[0]), peak), scratch, depth + at[0]);
    });
    Value total = addUp(keys, loadWeight);
    e.parallel(valueDepth, [&](ArrayRef<Index> at) {
      auto step = [&](Index key, ValueRange partial) -> Values {
        Value weight = loadWeight(key);
        return {e.emit<math::FmaOp>(weight, read(op.getValue(), key, at[0]),
                                    partial[0])};
      };
      Value sum = sumInBlocks(e, {0, keys, 1, keys}, zero, step)[0];
      e.call(op.getEpilogue(), {head, query, at[0]},
             emitNormalized(e, op, sum, total));
    });
  }

  // A panel's scratch memory holds its queries, a block's scores, copies of
  // their peaks, and the sums. There are two copies of the sums, which blocks
  // of keys read and write in turn: overlapping tiles must both read the old
  // values. If `keepsLost`, each copy is followed by its sums' rounding errors.
  Index getScoreOffset(Index key) const { return (depth + key) * panel; }
  Index getPeakOffset(Index copy) const {
    return getScoreOffset(copy + blockKeys);
  }
  Index getSumOffset(Index copy, Index column) const {
    return getPeakOffset(copy * valueDepth * (keepsLost ? 2 : 1) + column +
                         keysTogether);
  }
  Index getLostOffset(Index copy, Index column) const {
    return getSumOffset(copy, valueDepth + column);
  }

  // After the sums come the keys and values of the thread's present head.
  Index getKeyOffset(Index key, Index k) const {
    return getSumOffset(2, 0) + key * depth + k;
  }
  Index getValueOffset(Index key, Index column) const {
    return getKeyOffset(keys, 0) + key * valueDepth + column;
  }

  /// Copies a head's keys and values to scratch memory. In their tensors, the
  /// rows are too far apart to be prefetched, and crowd into a few cache sets.
  void gatherHead() {
    e.parallel({keys, depth}, [&](ArrayRef<Index> at) {
      e.store(read(op.getKey(), at[0], at[1]), scratch,
              getKeyOffset(at[0], at[1]));
    });
    e.parallel({keys, valueDepth}, [&](ArrayRef<Index> at) {
      e.store(read(op.getValue(), at[0], at[1]), scratch,
              getValueOffset(at[0], at[1]));
    });
  }

  Value loadLanes(Index offset, int64_t vector) {
    return loadVector(e, scratch, offset + vector * machine.lanes,
                      machine.lanes);
  }
  void storeLanes(Value value, Index offset, int64_t vector) {
    storeVector(e, value, scratch, offset + vector * machine.lanes);
  }

  void emitPanel() {
    e.parallel({depth, panel}, [&](ArrayRef<Index> at) {
      e.store(read(op.getQuery(), query + at[1], at[0]), scratch,
              at[0] * panel + at[1]);
    });
    e.parallel(valueDepth * panel * (keepsLost ? 2 : 1),
               [&](ArrayRef<Index> at) {
                 e.store(e.number(e.getF32Type(), 0), scratch,
                         getSumOffset(0, 0) + at[0]);
               });

    // `state` has, for each vector of queries, the highest score so far; then
    // the totals of the weights; then, if `keepsLost`, their rounding errors.
    Values state = getZeroSums(e, machine, (keepsLost ? 3 : 2) * vectors);
    std::fill_n(state.begin(), vectors, emitFirstPeak(e, state[0].getType()));
    Index blocks = ceilDiv(keys, blockKeys);
    state = e.loop(0, blocks, 1, state, [&](Index block, ValueRange before) {
      Index first = block * blockKeys;
      Index count = keys.getKnownDivisor() % blockKeys == 0
                        ? blockKeys
                        : min(keys - first, blockKeys);
      Values after(before);
      emitScores(first, count);
      Values rescales = emitWeights(count, after);
      emitSums(first, count, block % 2, rescales);
      return after;
    });

    e.loop(valueDepth, [&](Index column) {
      Index offset = getSumOffset(blocks % 2, column);
      for (int64_t vector = 0; vector < vectors; ++vector)
        storeLanes(emitNormalized(e, op, loadLanes(offset, vector),
                                  state[vectors + vector]),
                   offset, vector);
    });
    e.parallel({panel, valueDepth}, [&](ArrayRef<Index> at) {
      e.call(op.getEpilogue(), {head, query + at[0], at[1]},
             e.load(scratch, getSumOffset(blocks % 2, at[1]) + at[0]));
    });
  }

  void forEachTile(Index rows, function_ref<void(Index, int64_t)> body) {
    RowTiling tiling(e, rows, getTileRows(machine, vectors));
    tiling.forEach(
        0, tiling.getCount(),
        [&](Index, Index first, int64_t height) { body(first, height); });
  }

  void emitScores(Index firstKey, Index count) {
    forEachTile(count, [&](Index first, int64_t height) {
      auto key = [&](int64_t row, Index k) {
        return e.load(scratch, getKeyOffset(firstKey + first + row, k));
      };
      auto lanes = [&](int64_t vector, Index k) {
        return loadLanes(k * panel, vector);
      };
      Values dots = accumulateTile(e, getZeroSums(e, machine, height * vectors),
                                   height, depth, {key, lanes});
      for (int64_t i = 0; i < std::ssize(dots); ++i) {
        Index row = first + i / vectors;
        Indices position{head, query + i % vectors * machine.lanes,
                         firstKey + row};
        storeLanes(tir::Widener(e, machine.lanes)
                       .call(op.getScore(), position, 1, dots[i]),
                   getScoreOffset(row), i % vectors);
      }
    });
  }

  /// Turns the scores of keys `[begin, end)` into weights, `step` keys at once,
  /// and adds them to `totals`.
  Values weigh(Index begin, Index end, int64_t step, ValueRange totals) {
    int64_t width = step * panel;
    Value peaks = loadVector(e, scratch, getPeakOffset(0), width);
    return e.loop(begin, end, step, totals, [&](Index key, ValueRange before) {
      Index offset = getScoreOffset(key);
      Value weights =
          emitWeight(e, loadVector(e, scratch, offset, width), peaks);
      storeVector(e, weights, scratch, offset);
      Values sums(before);
      for (int64_t i = 0; i < step * vectors; ++i) {
        auto lanes = llvm::seq(i * machine.lanes, (i + 1) * machine.lanes);
        Value &sum = sums[i % vectors];
        sum = add(sum, e.emit<vector::ShuffleOp>(weights, weights,
                                                 llvm::to_vector(lanes)));
      }
      return sums;
    });
  }

  /// Turns the block's scores into weights, updates the peaks and totals in
  /// `state`, and gives the factor for what was summed before.
  Values emitWeights(Index count, MutableArrayRef<Value> state) {
    auto raise = [&](Index key, ValueRange before) {
      Values higher(before);
      for (auto [vector, peak] : llvm::enumerate(higher))
        peak = emitHigher(e, loadLanes(getScoreOffset(key), vector), peak);
      return higher;
    };
    Values peaks =
        e.loop(0, count, 1, ArrayRef<Value>(state.take_front(vectors)), raise);
    for (int64_t i = 0; i < keysTogether * vectors; ++i)
      storeLanes(peaks[i % vectors], getPeakOffset(i / vectors), i % vectors);
    Index whole = count / keysTogether * keysTogether;
    Values totals =
        weigh(0, whole, keysTogether, getZeroSums(e, machine, vectors));
    totals = weigh(whole, count, 1, totals);

    Values rescales;
    for (int64_t vector = 0; vector < vectors; ++vector) {
      rescales.push_back(emitWeight(e, state[vector], peaks[vector]));
      state[vector] = peaks[vector];
      Value &total = state[vectors + vector];
      Value lost = keepsLost ? state[2 * vectors + vector] : Value();
      tir::RunningSum added =
          emitBlockAdded(e, {total, lost}, rescales.back(), totals[vector]);
      total = added.sum;
      if (keepsLost)
        state[2 * vectors + vector] = added.lost;
    }
    return rescales;
  }

  void emitSums(Index firstKey, Index count, Index copy, ValueRange rescales) {
    forEachTile(valueDepth, [&](Index first, int64_t height) {
      auto value = [&](int64_t row, Index k) {
        return e.load(scratch, getValueOffset(firstKey + k, first + row));
      };
      auto weights = [&](int64_t vector, Index k) {
        return loadLanes(getScoreOffset(k), vector);
      };
      // A block is summed from zero: added one by one to the large sum of the
      // earlier keys, its terms would be rounded away.
      Values sums = accumulateTile(
          e, getZeroSums(e, machine, height * vectors), height, count,
          {.scalar = value, .vector = weights, .maxDepth = blockKeys});
      for (int64_t i = 0; i < height * vectors; ++i) {
        Index row = first + i / vectors;
        int64_t vector = i % vectors;
        tir::RunningSum earlier{
            loadLanes(getSumOffset(copy, row), vector),
            keepsLost ? loadLanes(getLostOffset(copy, row), vector) : Value()};
        tir::RunningSum added =
            emitBlockAdded(e, earlier, rescales[vector], sums[i]);
        storeLanes(added.sum, getSumOffset(1 - copy, row), vector);
        if (keepsLost)
          storeLanes(added.lost, getLostOffset(1 - copy, row), vector);
      }
    });
  }

  tir::Emitter e;
  tir::AttentionOp op;
  const Machine &machine;
  Index queries, keys, depth, valueDepth;
  int64_t vectors;
  int64_t panel;
  /// The keys of a block: their scores take half of the first-level cache.
  int64_t blockKeys;
  /// The keys whose weights are computed at once. They fill six registers,
  /// which is enough independent work to hide the latency of `exp`.
  int64_t keysTogether;
  /// Whether each running sum carries its rounding error (Kahan summation).
  bool keepsLost;

  /// Of the task being emitted.
  Value scratch;
  Index head, query;
};
} // namespace

void cpu::generateAttention(tir::AttentionOp op, const Machine &machine) {
  Attention(op, machine).emit();
}
