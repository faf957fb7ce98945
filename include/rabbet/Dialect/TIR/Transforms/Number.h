// Scalars and vectors with operators, so that code which builds a formula reads
// like the formula.

#ifndef RABBET_DIALECT_TIR_TRANSFORMS_NUMBER_H
#define RABBET_DIALECT_TIR_TRANSFORMS_NUMBER_H

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace rabbet::maths {

/// Makes each constant once, at the start of a kernel.
class NumberBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit NumberBuilder(mlir::Block *entry);
  mlir::Value getConstant(mlir::Type type, mlir::TypedAttr element);

  /// Whether the target has an instruction that rounds to a whole number.
  bool hasRounding = false;
  /// Whether `mulAdd` rounds once.
  bool hasFusedMultiplyAdd = false;

private:
  mlir::Block *entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

/// A float, an integer or a boolean, or a vector of them. Integers are
/// unsigned, and of the comparisons only `isUnequal` holds for NaN.
class Number {
public:
  Number(NumberBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  mlir::Value get() const { return value; }
  NumberBuilder &getBuilder() const { return *builder; }
  mlir::Type getElementType() const;
  bool isFloat() const;
  bool isDouble() const;
  unsigned getWidth() const;
  /// How many bits of a float lie below its exponent.
  unsigned getFractionBits() const;
  int getExponentBias() const;

  /// Constants of this type. An integer is given as a double if that is exact.
  Number constant(double element) const;
  Number integer(uint64_t element) const;

  Number toBits() const;
  /// Reinterprets an integer, by default as the f32 or f64 of its width.
  Number fromBits(mlir::Type elementType = {}) const;
  /// Extends, truncates, or turns a signed integer into a float.
  Number convert(mlir::Type elementType) const;
  Number toDouble() const;
  Number toSingle() const;

  template <typename Op, typename... Arguments>
  Number make(Arguments... arguments) const {
    return {*builder, Op::create(*builder, arguments...)};
  }

private:
  mlir::Type withElementType(mlir::Type elementType) const;

  NumberBuilder *builder;
  mlir::Value value;
};

/// A number, or a literal that takes the type of the other operand.
class Operand {
public:
  Operand(Number number) : number(number) {}
  Operand(double literal) : literal(literal) {}

  Number like(Operand other) const {
    return number ? *number : other.number->constant(literal);
  }

private:
  std::optional<Number> number;
  double literal = 0;
};

Number operator+(Operand lhs, Operand rhs);
Number operator-(Operand lhs, Operand rhs);
Number operator*(Operand lhs, Operand rhs);
Number operator/(Operand lhs, Operand rhs);
Number operator%(Operand lhs, Operand rhs);
Number operator&(Operand lhs, Operand rhs);
Number operator|(Operand lhs, Operand rhs);
Number operator^(Operand lhs, Operand rhs);
Number operator<<(Operand lhs, Operand rhs);
Number operator>>(Operand lhs, Operand rhs);
Number operator<(Operand lhs, Operand rhs);
Number operator>(Operand lhs, Operand rhs);
Number operator-(Number x);
Number isEqual(Operand lhs, Operand rhs);
Number isUnequal(Operand lhs, Operand rhs);
Number isNaN(Number x);

Number select(Number condition, Operand ifTrue, Operand ifFalse);
/// `a * b + c`, rounded twice on a target that cannot fuse them.
Number mulAdd(Number a, Operand b, Operand c);
Number abs(Number x);
Number copySign(Number magnitude, Number sign);
/// Each is one instruction, and keeps a NaN in `x`.
Number atLeast(Number x, Operand limit);
Number atMost(Number x, Operand limit);
Number clamp(Number x, double low, double high);
/// By Horner's rule; the constant term comes first.
Number polynomial(Number x, llvm::ArrayRef<double> coefficients);

} // namespace rabbet::maths

#endif // RABBET_DIALECT_TIR_TRANSFORMS_NUMBER_H
