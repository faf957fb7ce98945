#include "rabbet/Dialect/TIR/Transforms/FloatConversions.h"

using namespace mlir;

namespace rabbet::maths {

/// An f32 has 13 more bits of fraction than an f16, and 112 more of bias.
static constexpr int extraFractionBits = 13;
static constexpr uint32_t extraBias = 112U << 23;
static constexpr double smallestNormalHalf = 0x1p-14;

/// Drops the lowest bits of an integer, rounding to even.
static Number roundOff(Number bits, int count) {
  Number isOdd = (bits >> count) & 1;
  return (bits + ((1 << (count - 1)) - 1) + isOdd) >> count;
}

static Number widenHalf(Number bits) {
  Number magnitude = bits & 0x7fff;
  Number normal = (magnitude << extraFractionBits) + extraBias;
  Number subnormal = (magnitude.toSingle() * 0x1p-24).toBits();
  Number wide = select(magnitude < 0x0400, subnormal, normal);
  wide = select(magnitude < 0x7c00, wide, normal + extraBias);
  return wide | ((bits & 0x8000) << 16);
}

Number widenToSingle(Number x) {
  Number bits = x.toBits().convert(x.getBuilder().getI32Type());
  return (x.getElementType().isBF16() ? bits << 16 : widenHalf(bits))
      .fromBits();
}

static Number narrowToHalf(Number x) {
  // 65536 comes out as infinity.
  Number magnitude = atMost(abs(x), 65536);
  Number normal = roundOff(magnitude.toBits() - extraBias, extraFractionBits);
  // An f32 just above 0.5 has the spacing of subnormal f16 values.
  Number subnormal = (magnitude + 0.5).toBits() & 0x7ff;
  Number narrow = select(magnitude < smallestNormalHalf, subnormal, normal);
  return select(isNaN(x), 0x7e00, narrow) | ((x.toBits() >> 16) & 0x8000);
}

Number narrowSingle(Number x, Type elementType) {
  Number bits = elementType.isBF16()
                    ? select(isNaN(x), 0x7fc0, roundOff(x.toBits(), 16))
                    : narrowToHalf(x);
  return bits.convert(x.getBuilder().getI16Type()).fromBits(elementType);
}

/// Truncates, and sets the last bit if anything was lost.
Number roundToOdd(Number x) {
  Number nearest = x.toSingle();
  Number back = nearest.toDouble();
  Number bits = nearest.toBits();
  bits = select(abs(back) > abs(x), bits - 1, bits);
  return select(isUnequal(back, x), bits | 1, bits).fromBits();
}

} // namespace rabbet::maths
