// Ops on the bits of numbers.

#include "NodeInputs.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Value importBitShift(Node &node, Emitter &emit) {
  std::optional<StringRef> direction = node.getString("direction");
  if (direction == "LEFT")
    return emit.binary<ShiftLeftOp>(node.input(0), node.input(1));
  if (direction == "RIGHT")
    return emit.binary<ShiftRightOp>(node.input(0), node.input(1));
  return emit.refuse("the attribute 'direction' must be LEFT or RIGHT");
}

static Value importBitCast(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Type wanted = getTypeAttribute(node, emit, "to", {});
  if (!wanted)
    return {};
  // A boolean is stored as a byte.
  auto asStored = [&](Type type) {
    return type.isInteger(1) ? emit.getBuilder().getI8Type() : type;
  };
  x = emit.cast(x, asStored(getElementType(x)));
  return emit.cast(
      buildAs<BitcastOp>(emit.getBuilder(), node.getLoc(),
                         getTensorType(getShape(x), asStored(wanted)), x),
      wanted);
}

namespace {
/// Codes are the digits of groups, whose bits fill the words.
struct DigitPacking {
  /// What each digit of a group counts for.
  Integers places;
  int64_t radix, groupBits, wordBits;

  Size countGroups(const Size &codes) const {
    return codes.ceilDiv(std::ssize(places));
  }
  Size countWords(const Size &codes) const {
    return (countGroups(codes) * groupBits).ceilDiv(wordBits);
  }
};
} // namespace

static std::optional<DigitPacking> readPacking(Node &node, Emitter &emit,
                                               Type codes, Type words) {
  if (!codes.isUnsignedInteger(8) ||
      (!words.isUnsignedInteger(8) && !words.isUnsignedInteger(32))) {
    emit.error() << "codes are uint8 and words uint8 or uint32, not "
                 << getTypeName(codes) << " and " << getTypeName(words);
    return std::nullopt;
  }
  std::optional<int64_t> bits = node.getInt("bits");
  int64_t radix = node.getInt("radix").value_or(0);
  int64_t digits = node.getInt("group_size").value_or(0);
  bool isSound = !bits || (*bits >= 1 && *bits <= 8 && !radix && !digits);
  if (bits && isSound) {
    radix = int64_t{1} << *bits;
    digits = 1;
  }
  isSound &= radix >= 2 && radix <= 256 && digits >= 1;
  Integers places;
  int64_t limit = 1;
  while (isSound && std::ssize(places) < digits) {
    places.push_back(limit);
    isSound = !llvm::MulOverflow(limit, radix, limit);
  }
  if (isSound)
    return DigitPacking{places, radix, llvm::Log2_64_Ceil(limit),
                        words.getIntOrFloatBitWidth()};
  emit.error() << "it needs either 'bits' from 1 to 8, or a 'radix' from 2 to "
                  "256 and a 'group_size' with which a group fits int64";
  return std::nullopt;
}

/// Cuts or pads the last axis to `count` runs of `length`, and makes two of it.
static Value splitRuns(Emitter &emit, Value x, const Size &count,
                       int64_t length) {
  if (!x)
    return {};
  Shape shape = getShape(x);
  size_t last = shape.size() - 1;
  x = padWithZeros(emit, x, last, 0,
                   Size::max(count * length - shape.back(), 0));
  x = emit.slice(x, last, 0, count * length);
  shape.back() = count;
  shape.push_back(length);
  return emit.reshape(x, shape);
}

/// The numbers whose digits, worth `places`, lie along the last axis.
static Value joinDigits(Emitter &emit, Value digits, const Size &count,
                        Value places) {
  Value runs = splitRuns(emit, digits, count, getShape(places)[0].getOffset());
  if (!runs)
    return {};
  int64_t last = static_cast<int64_t>(getRank(runs)) - 1;
  return emit.squeeze(emit.reduce(emit.mul(runs, places), Reduction::Sum, last),
                      last);
}

/// Replaces each number with the digits that `getDigits` lays along a new axis.
static Value splitDigits(Emitter &emit, Value numbers,
                         function_ref<Value(Value)> getDigits) {
  if (!numbers)
    return {};
  Shape shape = getShape(numbers);
  shape.push_back(1);
  Value digits = getDigits(emit.reshape(numbers, shape));
  shape.pop_back();
  shape.back() = shape.back() * getShape(digits).back();
  return emit.reshape(digits, shape);
}

/// Reads int64 numbers of `from` bits each as `count` numbers of `to` bits.
static Value regroupBits(Emitter &emit, Value numbers, int64_t from, int64_t to,
                         const Size &count) {
  Value bits = splitDigits(emit, numbers, [&](Value x) {
    return emit.binary<AndOp>(
        emit.binary<ShiftRightOp>(x, emit.iota(from, 0, 1)), 1);
  });
  return joinDigits(emit, bits, count,
                    emit.binary<ShiftLeftOp>(1, emit.iota(to, 0, 1)));
}

static Value importPack(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Type words = getTypeAttribute(node, emit, "output_type", getElementType(x));
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(-1), getRank(x));
  if (!words || !axis)
    return {};
  std::optional<DigitPacking> packing =
      readPacking(node, emit, getElementType(x), words);
  if (!packing)
    return {};
  Size count = getShape(x)[*axis];
  size_t last = getRank(x) - 1;
  x = emit.cast(moveAxis(emit, x, *axis, last), emit.getBuilder().getI64Type());
  x = joinDigits(emit, x, packing->countGroups(count),
                 listOf(emit, packing->places));
  x = regroupBits(emit, x, packing->groupBits, packing->wordBits,
                  packing->countWords(count));
  return moveAxis(emit, emit.cast(x, words), last, *axis);
}

static Value importUnpack(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  Type codes = emit.getBuilder().getIntegerType(8, /*isSigned=*/false);
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(-1), shape.size());
  std::optional<DigitPacking> packing =
      readPacking(node, emit, codes, getElementType(node.input(0)));
  std::optional<Size> count = getSizeInput(node, emit, 1);
  if (!axis || !packing || !count)
    return {};
  shape[*axis] = packing->countWords(*count);
  size_t last = shape.size() - 1;
  Value x = moveAxis(emit, getInputOfShape(node, emit, 0, shape), *axis, last);
  x = regroupBits(emit, emit.cast(x, emit.getBuilder().getI64Type()),
                  packing->wordBits, packing->groupBits,
                  packing->countGroups(*count));
  x = splitDigits(emit, x, [&](Value group) {
    return emit.binary<RemOp>(emit.div(group, listOf(emit, packing->places)),
                              static_cast<double>(packing->radix));
  });
  return moveAxis(emit, emit.slice(emit.cast(x, codes), last, 0, *count), last,
                  *axis);
}

ArrayRef<OpImporter> getBitsOps() {
  static constexpr OpImporter ops[] = {
      {"BitCast", 1, 1, Takes::Anything, importBitCast},
      {"BitShift", 2, 2, Takes::Integers, importBitShift},
      {"Pack", 1, 1, Takes::Integers, importPack},
      {"Unpack", 2, 2, Takes::Integers, importUnpack},
  };
  return ops;
}

} // namespace rabbet::onnx
