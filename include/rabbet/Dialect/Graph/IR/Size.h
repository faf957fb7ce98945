#ifndef RABBET_DIALECT_GRAPH_IR_SIZE_H
#define RABBET_DIALECT_GRAPH_IR_SIZE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rabbet::graph {

/// An integer expression over named symbols, which are never negative. It is
/// kept as a polynomial in a canonical form, so `==` proves two sizes equal;
/// `!=` only means that they are not known to be. Coefficients saturate.
class Size {
public:
  /// A factor that the polynomial cannot look into.
  struct Atom;
  using AtomRef = std::shared_ptr<const Atom>;
  struct Term {
    int64_t coefficient;
    std::vector<AtomRef> factors;
  };

  Size(int64_t constant = 0) : offset(constant) {}
  static Size symbol(llvm::StringRef name);

  Size(const Size &) = default;
  Size(Size &&) = default;
  Size &operator=(const Size &) = default;
  /// Inserting nothing into a `SmallVector` moves its elements onto themselves,
  /// which would empty `terms`.
  Size &operator=(Size &&other) noexcept {
    offset = other.offset;
    terms.swap(other.terms);
    return *this;
  }

  bool isConstant() const { return terms.empty(); }
  std::optional<int64_t> getConstant() const {
    return isConstant() ? std::optional(offset) : std::nullopt;
  }
  /// The name, if this is nothing but a symbol.
  std::optional<llvm::StringRef> getSymbol() const;

  /// The size is the offset plus the terms.
  int64_t getOffset() const { return offset; }
  llvm::ArrayRef<Term> getTerms() const { return terms; }

  friend Size operator+(const Size &lhs, const Size &rhs);
  friend Size operator*(const Size &lhs, const Size &rhs);
  friend Size operator-(const Size &lhs, const Size &rhs) {
    return lhs + rhs * -1;
  }
  friend bool operator==(const Size &lhs, const Size &rhs);

  /// The divisor must not be negative. Dividing by zero divides by one, unless
  /// the divisor cancels: `6 * n` by `n` is always 6.
  Size floorDiv(const Size &divisor) const;
  Size ceilDiv(const Size &divisor) const;
  static Size min(const Size &lhs, const Size &rhs);
  static Size max(const Size &lhs, const Size &rhs);

  /// True if this holds whatever the symbols are; false if it is not known.
  bool isAtMost(const Size &bound) const;
  bool isMultipleOf(int64_t factor) const {
    return floorDiv(factor) * factor == *this;
  }

  /// Replaces each symbol with what `valueOf` gives for its name.
  Size substitute(llvm::function_ref<Size(llvm::StringRef)> valueOf) const;
  void forEachSymbol(llvm::function_ref<void(llvm::StringRef)> visit) const;

  std::string str() const;
  friend llvm::hash_code hash_value(const Size &size) {
    return size.isConstant() ? llvm::hash_value(size.offset)
                             : llvm::hash_value(size.str());
  }

private:
  struct Algebra;

  int64_t offset;
  /// By falling degree, then by name.
  std::vector<Term> terms;
};

struct Size::Atom {
  enum class Kind { Symbol, FloorDiv, Min, Max };
  Kind kind;
  /// Of a symbol.
  std::string name;
  /// Of the other kinds.
  Size lhs, rhs;
  /// The printed form, which identifies and orders atoms.
  std::string text;
};

using Shape = llvm::SmallVector<Size, 4>;

Size product(llvm::ArrayRef<Size> sizes);

/// "[batch, 3, 224, 224]"
std::string toString(llvm::ArrayRef<Size> sizes);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_SIZE_H
