// Counting n-grams of integers, by comparing each with all that are asked for.

#include "../OpTable.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "rabbet/Support/Weights.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Each item of an n-gram costs ops, and each index an element of a table.
static constexpr int64_t maxLength = 64, maxIndex = 1 << 26;

/// How often each of `grams`, of `length` items, occurs in each of `rows`, with
/// up to `skips` items left out between its own. Gives [rows, grams].
static Value countGrams(Emitter &emit, Value rows, ArrayRef<int64_t> grams,
                        int64_t length, int64_t skips) {
  Shape shape = getShape(rows);
  Size count = std::ssize(grams) / length;
  Size distances = length == 1 ? 1 : Size::min(Size(skips) + 1, shape[1]);
  Value pool = listOf(emit, grams);
  Value step = emit.add(emit.iota(distances, 0, 3), 1);
  Value last = emit.sizes(shape[1] - 1, {});
  Value positions = emit.iota(shape[1], 1, 3), matches;
  for (int64_t item = 0; item < length; ++item) {
    if (item)
      positions = emit.add(positions, step);
    Value found = gather(emit, rows, emit.min(positions, last), 1);
    Value same = emit.compare(Comparison::Equal, found,
                              emit.slice(pool, 0, item, count, length));
    matches = item ? emit.binary<AndOp>(matches, same) : same;
  }
  matches = emit.binary<AndOp>(
      matches, emit.compare(Comparison::LessEqual, positions, last));
  matches = emit.cast(matches, emit.getBuilder().getF32Type());
  return emit.reshape(emit.reduce(matches, Reduction::Sum, {1, 2}),
                      {shape[0], count});
}

/// The counts of the whole pool, in its order.
static Value countPool(Node &node, Emitter &emit, Value rows) {
  int64_t shortest = node.getInt("min_gram_length").value_or(0);
  int64_t longest = node.getInt("max_gram_length").value_or(0);
  int64_t skips = node.getInt("max_skip_count").value_or(-1);
  Integers pool = node.getInts("pool_int64s").value_or(Integers());
  Integers starts = node.getInts("ngram_counts").value_or(Integers());
  if (shortest < 1 || longest < shortest || skips < 0)
    return emit.refuse("it needs a range of lengths from 1 up, and a number of "
                       "skips from 0 up");
  starts.push_back(std::ssize(pool));
  if (pool.empty() || starts.front() != 0 || !llvm::is_sorted(starts) ||
      std::ssize(starts) > maxLength + 1)
    return emit.refuse("'ngram_counts' must be up to " + Twine(maxLength) +
                       " rising positions in 'pool_int64s', from 0");

  SmallVector<Value> counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    ArrayRef<int64_t> grams = ArrayRef(pool)
                                  .take_front(starts[length])
                                  .drop_front(starts[length - 1]);
    if (std::ssize(grams) % length != 0)
      return emit.refuse(Twine(grams.size()) +
                         " items are no whole number of " + Twine(length) +
                         "-grams");
    if (grams.empty())
      continue;
    counts.push_back(
        length >= shortest && length <= longest
            ? countGrams(emit, rows, grams, length, skips)
            : emit.broadcast(emit.scalar(emit.getBuilder().getF32Type(), 0),
                             {getShape(rows)[0], std::ssize(grams) / length}));
  }
  return concat(emit, counts, 1);
}

/// Moves each n-gram's count to its index.
static Value placeCounts(Node &node, Emitter &emit, Value counts) {
  Integers indices = node.getInts("ngram_indexes").value_or(Integers());
  if (!counts)
    return {};
  int64_t count = getShape(counts)[1].getOffset();
  bool isSound = std::ssize(indices) == count &&
                 *llvm::min_element(indices) >= 0 &&
                 *llvm::max_element(indices) < maxIndex;
  Integers sources(isSound ? *llvm::max_element(indices) + 1 : 0, count);
  for (int64_t gram = 0; isSound && gram < count; ++gram)
    isSound = std::exchange(sources[indices[gram]], gram) == count;
  if (!isSound)
    return emit.refuse("'ngram_indexes' must be " + Twine(count) +
                       " distinct numbers from 0 to below " + Twine(maxIndex));
  return gather(emit, padWithZeros(emit, counts, 1, 0, 1),
                listOf(emit, sources), 1);
}

static Value importTfIdfVectorizer(Node &node, Emitter &emit) {
  Value x = node.input(0);
  StringRef mode = node.getChoice("mode", {"TF", "IDF", "TFIDF"});
  std::optional<SmallVector<float>> weights = node.getFloats("weights");
  if (getRank(x) != 1 && getRank(x) != 2)
    return emit.refuse("it takes one or two axes, not " +
                       toString(getShape(x)));
  Value rows = emit.cast(emit.raiseRank(x, 2), emit.getBuilder().getI64Type());
  Value result = placeCounts(node, emit, countPool(node, emit, rows));
  if (mode == "IDF")
    result = emit.min(result, 1);
  if (mode != "TF" && weights && !weights->empty()) {
    auto type = RankedTensorType::get({std::ssize(*weights)},
                                      emit.getBuilder().getF32Type());
    result = emit.mul(result,
                      emit.constant(getWeightAttr(
                          type, HeapAsmResourceBlob::allocateAndCopyInferAlign(
                                    ArrayRef<float>(*weights)))));
  }
  return getRank(x) == 1 ? emit.squeeze(result, 0) : result;
}

ArrayRef<OpImporter> getNgramsOps() {
  static constexpr OpImporter ops[] = {
      {"TfIdfVectorizer", 1, 1, Takes::Integers, importTfIdfVectorizer},
  };
  return ops;
}

} // namespace rabbet::onnx
