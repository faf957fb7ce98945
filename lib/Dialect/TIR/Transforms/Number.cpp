#include "rabbet/Dialect/TIR/Transforms/Number.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace rabbet::maths {

NumberBuilder::NumberBuilder(Block *entry)
    : ImplicitLocOpBuilder(entry->getParentOp()->getLoc(),
                           entry->getParentOp()->getContext()),
      entry(entry) {}

Value NumberBuilder::getConstant(Type type, TypedAttr element) {
  if (auto vector = dyn_cast<VectorType>(type))
    element = DenseElementsAttr::get(vector, element);
  Value &known = constants[element];
  if (!known) {
    auto start = OpBuilder::atBlockBegin(entry);
    known = arith::ConstantOp::create(start, getLoc(), element);
  }
  return known;
}

Type Number::getElementType() const { return getElementTypeOrSelf(value); }
bool Number::isFloat() const { return isa<FloatType>(getElementType()); }
bool Number::isDouble() const { return getElementType().isF64(); }

unsigned Number::getWidth() const {
  return getElementType().getIntOrFloatBitWidth();
}

unsigned Number::getFractionBits() const {
  return cast<FloatType>(getElementType()).getFPMantissaWidth() - 1;
}

int Number::getExponentBias() const {
  return APFloat::semanticsMaxExponent(
      cast<FloatType>(getElementType()).getFloatSemantics());
}

Type Number::withElementType(Type elementType) const {
  if (auto vector = dyn_cast<VectorType>(value.getType()))
    return vector.clone(elementType);
  return elementType;
}

Number Number::constant(double element) const {
  if (!isFloat())
    return integer(static_cast<uint64_t>(element));
  return {*builder,
          builder->getConstant(value.getType(),
                               FloatAttr::get(getElementType(), element))};
}

Number Number::integer(uint64_t element) const {
  APInt bits = APInt(64, element).trunc(getWidth());
  return {*builder,
          builder->getConstant(value.getType(),
                               IntegerAttr::get(getElementType(), bits))};
}

Number Number::toBits() const {
  return make<arith::BitcastOp>(
      withElementType(builder->getIntegerType(getWidth())), value);
}

Number Number::fromBits(Type elementType) const {
  if (!elementType)
    elementType =
        getWidth() == 64 ? builder->getF64Type() : builder->getF32Type();
  return make<arith::BitcastOp>(withElementType(elementType), value);
}

Number Number::convert(Type elementType) const {
  Type type = withElementType(elementType);
  if (type == value.getType())
    return *this;
  bool widens = elementType.getIntOrFloatBitWidth() > getWidth();
  if (isFloat())
    return widens ? make<arith::ExtFOp>(type, value)
                  : make<arith::TruncFOp>(type, value);
  if (isa<FloatType>(elementType))
    return make<arith::SIToFPOp>(type, value);
  return widens ? make<arith::ExtUIOp>(type, value)
                : make<arith::TruncIOp>(type, value);
}

Number Number::toDouble() const { return convert(builder->getF64Type()); }
Number Number::toSingle() const { return convert(builder->getF32Type()); }

template <typename FloatOp, typename IntegerOp = FloatOp>
static Number combine(Operand lhs, Operand rhs) {
  Number a = lhs.like(rhs), b = rhs.like(lhs);
  return a.isFloat() ? a.make<FloatOp>(a.get(), b.get())
                     : a.make<IntegerOp>(a.get(), b.get());
}

static Number compare(Operand lhs, Operand rhs, arith::CmpFPredicate ofFloats,
                      arith::CmpIPredicate ofIntegers) {
  Number a = lhs.like(rhs), b = rhs.like(lhs);
  return a.isFloat() ? a.make<arith::CmpFOp>(ofFloats, a.get(), b.get())
                     : a.make<arith::CmpIOp>(ofIntegers, a.get(), b.get());
}

Number operator+(Operand lhs, Operand rhs) {
  return combine<arith::AddFOp, arith::AddIOp>(lhs, rhs);
}
Number operator-(Operand lhs, Operand rhs) {
  return combine<arith::SubFOp, arith::SubIOp>(lhs, rhs);
}
Number operator*(Operand lhs, Operand rhs) {
  return combine<arith::MulFOp, arith::MulIOp>(lhs, rhs);
}
Number operator/(Operand lhs, Operand rhs) {
  return combine<arith::DivFOp, arith::DivUIOp>(lhs, rhs);
}
Number operator%(Operand lhs, Operand rhs) {
  return combine<arith::RemUIOp>(lhs, rhs);
}
Number operator&(Operand lhs, Operand rhs) {
  return combine<arith::AndIOp>(lhs, rhs);
}
Number operator|(Operand lhs, Operand rhs) {
  return combine<arith::OrIOp>(lhs, rhs);
}
Number operator^(Operand lhs, Operand rhs) {
  return combine<arith::XOrIOp>(lhs, rhs);
}
Number operator<<(Operand lhs, Operand rhs) {
  return combine<arith::ShLIOp>(lhs, rhs);
}
Number operator>>(Operand lhs, Operand rhs) {
  return combine<arith::ShRUIOp>(lhs, rhs);
}
Number operator<(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OLT,
                 arith::CmpIPredicate::ult);
}
Number operator>(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OGT,
                 arith::CmpIPredicate::ugt);
}
Number operator-(Number x) { return x.make<arith::NegFOp>(x.get()); }

Number isEqual(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OEQ, arith::CmpIPredicate::eq);
}
Number isUnequal(Operand lhs, Operand rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::UNE, arith::CmpIPredicate::ne);
}
Number isNaN(Number x) { return isUnequal(x, x); }

Number select(Number condition, Operand ifTrue, Operand ifFalse) {
  return condition.make<arith::SelectOp>(
      condition.get(), ifTrue.like(ifFalse).get(), ifFalse.like(ifTrue).get());
}

Number mulAdd(Number a, Operand b, Operand c) {
  return a.make<math::FmaOp>(a.get(), b.like(a).get(), c.like(a).get());
}

Number abs(Number x) { return x.make<math::AbsFOp>(x.get()); }

Number copySign(Number magnitude, Number sign) {
  return sign.make<math::CopySignOp>(magnitude.get(), sign.get());
}

// x86's `max` and `min` give their second operand unless the comparison holds.
Number atLeast(Number x, Operand limit) { return select(limit > x, limit, x); }
Number atMost(Number x, Operand limit) { return select(limit < x, limit, x); }

Number clamp(Number x, double low, double high) {
  return atMost(atLeast(x, low), high);
}

Number polynomial(Number x, ArrayRef<double> coefficients) {
  Number sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

} // namespace rabbet::maths
