// Products of 8-bit codes on the float32 tiles. Those are exact while no
// partial sum passes 2^24, so a deeper sum is cut into pieces, which are added
// as integers. Constant weights seldom need that: their own sizes bound it.

#include "Quantization.h"
#include "Window.h"
#include "rabbet/Support/Weights.h"

#include <numeric>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// The most by which an 8-bit code differs from its zero point.
static constexpr int64_t widestCode = 255;

static bool checkCodes(Emitter &emit, const Quantized &x) {
  if (!x.codes)
    return false;
  Type type = getElementType(x.codes);
  if (!type.isInteger(8))
    emit.error() << "it multiplies int8 or uint8, not " << getTypeName(type);
  else if (x.zero && getElementType(x.zero) != type)
    emit.error() << "the zero point of " << getTypeName(type) << " codes is "
                 << getTypeName(getElementType(x.zero));
  else
    return true;
  return false;
}

/// Empty unless the codes are a constant, reshaped or not.
static std::vector<int16_t> readCodes(Value codes) {
  while (auto reshape = codes.getDefiningOp<ReshapeOp>())
    codes = reshape.getInput();
  auto constant = codes.getDefiningOp<ConstantOp>();
  if (!constant)
    return {};
  SmallVector<char> storage;
  ArrayRef<char> bytes =
      getWeightBytes(constant.getValue(), storage).value_or(ArrayRef<char>());
  if (getElementType(codes).isUnsignedInteger())
    return {reinterpret_cast<const uint8_t *>(bytes.begin()),
            reinterpret_cast<const uint8_t *>(bytes.end())};
  return {reinterpret_cast<const int8_t *>(bytes.begin()),
          reinterpret_cast<const int8_t *>(bytes.end())};
}

/// |code - zero|, with the weights of each sum in a row; empty if unknown. The
/// sums are `columns` of the stored codes, or else rows.
static std::vector<uint8_t> listMagnitudes(Value codes, Value zero, size_t sums,
                                           bool columns) {
  std::vector<int16_t> values = readCodes(codes);
  std::vector<int16_t> zeros = zero ? readCodes(zero) : std::vector<int16_t>{0};
  if (values.empty() || (zeros.size() != 1 && zeros.size() != sums))
    return {};
  size_t depth = values.size() / sums;
  std::vector<uint8_t> magnitudes(values.size());
  for (size_t sum = 0; sum < sums; ++sum)
    for (size_t k = 0; k < depth; ++k)
      magnitudes[sum * depth + k] =
          std::abs(values[columns ? k * sums + sum : sum * depth + k] -
                   zeros[zeros.size() == 1 ? 0 : sum]);
  return magnitudes;
}

/// How many of a sum's `depth` steps a piece can take; 0 if not even one. Each
/// step has `taps` terms, whose other factor is at most `reach`.
static int64_t findPieceLength(ArrayRef<uint8_t> magnitudes, int64_t depth,
                               int64_t taps, int64_t reach) {
  int64_t budget = (int64_t{1} << 24) / reach;
  int64_t safe = budget / widestCode / std::max<int64_t>(taps, 1);
  auto fits = [&](int64_t length) {
    for (size_t row = 0; row < magnitudes.size(); row += depth * taps)
      for (int64_t first = 0; first < depth; first += length) {
        ArrayRef<uint8_t> piece = magnitudes.slice(
            row + first * taps, std::min(length, depth - first) * taps);
        if (std::reduce(piece.begin(), piece.end(), int64_t{0}) > budget)
          return false;
      }
    return true;
  };
  for (int64_t length = depth; !magnitudes.empty() && length > safe;
       length = length == 1 ? 0 : llvm::divideCeilSigned(length, 2))
    if (fits(length))
      return length;
  if (safe == 0 || depth == 0)
    return safe;
  return llvm::divideCeilSigned(depth, llvm::divideCeilSigned(depth, safe));
}

static Value takeExactSums(Emitter &emit, Value product) {
  if (!product)
    return {};
  product.getDefiningOp()->setAttr("exact", emit.getBuilder().getUnitAttr());
  return emit.cast(product, emit.getBuilder().getI32Type());
}

/// Pads `axis` with zeros, and splits it into pieces and their steps.
static Value cut(Emitter &emit, Value x, size_t axis, const Size &depth,
                 int64_t length) {
  if (!x)
    return {};
  Size pieces = depth.ceilDiv(length);
  Shape shape = getShape(x);
  shape[axis] = length;
  shape.insert(shape.begin() + axis, pieces);
  return emit.reshape(padWithZeros(emit, x, axis, 0, pieces * length - depth),
                      shape);
}

static int64_t findMatmulPieceLength(const Quantized &rhs, const Size &depth) {
  constexpr int64_t alwaysExact = 256;
  if (!depth.isConstant())
    return alwaysExact;
  std::vector<uint8_t> magnitudes;
  auto type = cast<RankedTensorType>(rhs.codes.getType());
  if (type.getRank() == 2 && type.hasStaticShape()) {
    auto swap = rhs.codes.getDefiningOp<TransposeOp>();
    bool isSwapped = swap && swap.getPermutation().front() == 1;
    magnitudes = listMagnitudes(isSwapped ? swap.getInput() : rhs.codes,
                                rhs.zero, type.getDimSize(1), !isSwapped);
  }
  return findPieceLength(magnitudes, depth.getOffset(), 1, widestCode);
}

static Value multiplyInPieces(Emitter &emit, const Quantized &lhs,
                              const Quantized &rhs) {
  Value left = center(emit, lhs), right = center(emit, rhs);
  Value whole = multiplyMatrices(emit, left, right);
  if (!whole)
    return {};
  Size depth = getShape(rhs.codes).end()[-2];
  int64_t length = findMatmulPieceLength(rhs, depth);
  if (depth.isAtMost(length))
    return takeExactSums(emit, whole);

  // With the pieces as the first axis, all rows still share their weights.
  size_t rank = getRank(whole);
  left = cut(emit, emit.raiseRank(left, rank), rank - 1, depth, length);
  right = cut(emit, emit.raiseRank(right, rank), rank - 2, depth, length);
  Value pieces = multiplyMatrices(emit, moveAxis(emit, left, rank - 1, 0),
                                  moveAxis(emit, right, rank - 2, 0));
  return emit.squeeze(
      emit.reduce(takeExactSums(emit, pieces), Reduction::Sum, 0), 0);
}

Value multiplyExactly(Emitter &emit, Quantized lhs, Quantized rhs) {
  if (!checkCodes(emit, lhs) || !checkCodes(emit, rhs))
    return {};
  size_t lhsRank = getRank(lhs.codes), rhsRank = getRank(rhs.codes);
  if (lhsRank == 0 || rhsRank == 0)
    return emit.refuse("a scalar is not a matrix");
  auto rank = static_cast<int64_t>(std::max<size_t>({lhsRank, rhsRank, 2}));
  Integers added;
  if (lhsRank == 1) {
    lhs.codes = emit.raiseRank(lhs.codes, 2);
    added.push_back(rank - 2);
  }
  if (rhsRank == 1) {
    rhs.codes = layAlong(emit, rhs.codes, 0, 2);
    added.push_back(rank - 1);
  }
  return emit.squeeze(multiplyInPieces(emit, lhs, rhs), added);
}

/// Each piece of `length` channels becomes a group of its own.
static Value convolveInPieces(Emitter &emit, Value input, Value weights,
                              const Window &window, int64_t groups,
                              int64_t length) {
  Value whole = convolve(emit, input, weights, window, groups);
  if (!whole || getShape(weights)[1].isAtMost(length))
    return takeExactSums(emit, whole);

  // Replaces the axes from `first` up to `end`.
  auto respell = [&](Value x, size_t first, size_t end, ArrayRef<Size> sizes) {
    if (!x)
      return x;
    Shape shape = getShape(x);
    shape.insert(shape.erase(shape.begin() + first, shape.begin() + end),
                 sizes.begin(), sizes.end());
    return emit.reshape(x, shape);
  };
  Size filters = getShape(weights)[0].floorDiv(groups);
  Size depth = getShape(weights)[1];
  int64_t pieces = depth.ceilDiv(length).getOffset();
  input = cut(emit, respell(input, 1, 2, {groups, depth}), 2, depth, length);
  weights =
      cut(emit, respell(weights, 0, 1, {groups, filters}), 2, depth, length);
  Value sums = takeExactSums(
      emit, convolve(emit, respell(input, 1, 4, Size(groups * pieces * length)),
                     respell(moveAxis(emit, weights, 2, 1), 0, 3,
                             filters * groups * pieces),
                     window, groups * pieces));
  sums = respell(sums, 1, 2, {groups, pieces, filters});
  return emit.reshape(emit.reduce(sums, Reduction::Sum, 2), getShape(whole));
}

Value convolveExactly(Emitter &emit, const Quantized &input,
                      const Quantized &weights, const Window &window,
                      int64_t groups) {
  if (!checkCodes(emit, input) || !checkCodes(emit, weights))
    return {};
  auto kernel = cast<RankedTensorType>(weights.codes.getType()).getShape();
  int64_t taps = llvm::product_of(kernel.drop_front(2));
  std::vector<uint8_t> magnitudes =
      listMagnitudes(weights.codes, weights.zero, kernel[0], false);
  Value x = center(emit, input), w = center(emit, weights);
  if (int64_t length = findPieceLength(magnitudes, kernel[1], taps, widestCode))
    return convolveInPieces(emit, x, w, window, groups, length);

  // One channel's window is too much, so the input goes a digit at a time.
  constexpr int64_t radix = 16;
  int64_t length = findPieceLength(magnitudes, kernel[1], taps, radix);
  if (length == 0)
    return emit.refuse("a window of " + Twine(taps) +
                       " elements is too large to be summed exactly");
  Value high = emit.unary<FloorOp>(emit.div(x, radix));
  Value low = emit.sub(x, emit.mul(high, radix));
  high = convolveInPieces(emit, high, w, window, groups, length);
  low = convolveInPieces(emit, low, w, window, groups, length);
  return emit.add(emit.mul(high, radix), low);
}

} // namespace rabbet::onnx
