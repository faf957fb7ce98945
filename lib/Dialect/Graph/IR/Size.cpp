#include "rabbet/Dialect/Graph/IR/Size.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <numeric>

using namespace llvm;

namespace rabbet::graph {

using Kind = Size::Atom::Kind;

static int64_t addSaturating(int64_t lhs, int64_t rhs) {
  int64_t sum = 0;
  if (AddOverflow(lhs, rhs, sum))
    return lhs < 0 ? -INT64_MAX : INT64_MAX;
  return sum;
}

static int64_t mulSaturating(int64_t lhs, int64_t rhs) {
  int64_t result = 0;
  if (MulOverflow(lhs, rhs, result))
    return (lhs < 0) != (rhs < 0) ? -INT64_MAX : INT64_MAX;
  return result;
}

static bool atomPrecedes(const Size::AtomRef &lhs, const Size::AtomRef &rhs) {
  return lhs->text < rhs->text;
}

static bool termPrecedes(const Size::Term &lhs, const Size::Term &rhs) {
  if (lhs.factors.size() != rhs.factors.size())
    return lhs.factors.size() > rhs.factors.size();
  return std::ranges::lexicographical_compare(lhs.factors, rhs.factors,
                                              atomPrecedes);
}

static bool haveSameFactors(const Size::Term &lhs, const Size::Term &rhs) {
  return !termPrecedes(lhs, rhs) && !termPrecedes(rhs, lhs);
}

/// What needs the representation.
struct Size::Algebra {
  static std::vector<Term> allTerms(const Size &size) {
    std::vector<Term> terms = size.terms;
    if (size.offset != 0)
      terms.push_back({size.offset, {}});
    return terms;
  }

  static Size sum(std::vector<Term> terms) {
    llvm::sort(terms, termPrecedes);
    Size size;
    for (Term &term : terms) {
      int64_t *same = nullptr;
      if (term.factors.empty())
        same = &size.offset;
      else if (!size.terms.empty() && haveSameFactors(size.terms.back(), term))
        same = &size.terms.back().coefficient;
      if (same)
        *same = addSaturating(*same, term.coefficient);
      else
        size.terms.push_back(std::move(term));
    }
    llvm::erase_if(size.terms,
                   [](const Term &term) { return term.coefficient == 0; });
    return size;
  }

  static Size of(Atom atom) {
    return sum({{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }

  static Size call(Kind kind, StringRef function, Size lhs, Size rhs) {
    if (kind != Kind::FloorDiv && rhs.str() < lhs.str())
      std::swap(lhs, rhs);
    std::string text =
        (function + "(" + lhs.str() + ", " + rhs.str() + ")").str();
    return of({kind, {}, std::move(lhs), std::move(rhs), std::move(text)});
  }

  static const Atom *asAtom(const Size &size) {
    if (size.offset != 0 || size.terms.size() != 1)
      return nullptr;
    const Term &term = size.terms.front();
    bool alone = term.coefficient == 1 && term.factors.size() == 1;
    return alone ? term.factors.front().get() : nullptr;
  }

  /// Long division, if it leaves nothing.
  static std::optional<Size> divideExactly(Size rest, const Size &divisor) {
    Term leader = allTerms(divisor).front();
    Size quotient;
    while (rest != 0) {
      Term head = allTerms(rest).front();
      if (head.coefficient == INT64_MAX || head.coefficient <= -INT64_MAX ||
          head.coefficient % leader.coefficient != 0 ||
          !std::ranges::includes(head.factors, leader.factors, atomPrecedes))
        return std::nullopt;
      Term part{head.coefficient / leader.coefficient, {}};
      std::ranges::set_difference(head.factors, leader.factors,
                                  std::back_inserter(part.factors),
                                  atomPrecedes);
      quotient = quotient + sum({part});
      rest = rest - sum({part}) * divisor;
    }
    return quotient;
  }

  /// Leaves the least possible under the division, so that the sizes after two
  /// strided layers compare equal however they were reached.
  static Size divideByConstant(const Size &size, int64_t divisor) {
    Size whole = divideFloorSigned(size.offset, divisor);
    Size rest = mod(size.offset, divisor);
    int64_t common = divisor;
    for (const Term &term : size.terms) {
      if (term.coefficient % divisor == 0) {
        whole = whole + sum({{term.coefficient / divisor, term.factors}});
      } else {
        rest = rest + sum({term});
        common = std::gcd(common, term.coefficient);
      }
    }
    if (rest.isConstant())
      return whole;
    rest.offset /= common;
    for (Term &term : rest.terms)
      term.coefficient /= common;
    divisor /= common;

    const Atom *inner = asAtom(rest - rest.offset);
    if (inner && inner->kind == Kind::FloorDiv && inner->rhs.isConstant())
      return whole + (inner->lhs + inner->rhs * rest.offset)
                         .floorDiv(inner->rhs * divisor);
    return whole + call(Kind::FloorDiv, "floordiv", rest, divisor);
  }

  /// `budget` bounds the case splits, which double with each min and max.
  static bool isNonNegative(const Size &size, int &budget) {
    if (size.isConstant() || --budget < 0)
      return size.isConstant() && size.offset >= 0;
    auto holds = [&](const Size &other) {
      return isNonNegative(other, budget);
    };
    // An atom is longer than those in it, which it may cancel once it is
    // opened.
    const Term *term = nullptr;
    AtomRef atom;
    for (const Term &candidate : size.terms)
      for (const AtomRef &factor : candidate.factors)
        if (factor->kind != Kind::Symbol &&
            (!atom || factor->text.size() > atom->text.size()))
          std::tie(term, atom) = std::pair(&candidate, factor);
    if (atom) {
      Term others = *term;
      others.factors.erase(llvm::find(others.factors, atom));
      Size scale = sum({others});
      Size rest = size - sum({*term});
      bool rises = holds(scale);
      bool falls = !rises && holds(scale * -1);
      if (atom->kind != Kind::FloorDiv) {
        bool either = atom->kind == Kind::Max ? rises : falls;
        bool first = holds(rest + scale * atom->lhs);
        return first == either ? first : holds(rest + scale * atom->rhs);
      }
      if (rises && holds(atom->lhs) && holds(rest))
        return true;
      if (!atom->rhs.isConstant() || (!rises && !falls))
        return false;
      // a - d + 1 <= d * floordiv(a, d) <= a, and the whole is an integer.
      Size bound = rises ? atom->lhs - atom->rhs + 1 : atom->lhs;
      return holds(rest * atom->rhs + scale * bound + atom->rhs - 1);
    }
    return size.offset >= 0 && llvm::all_of(size.terms, [](const Term &term) {
             return term.coefficient > 0;
           });
  }
};

Size Size::symbol(StringRef name) {
  bool isWord =
      !name.empty() && !isDigit(name.front()) &&
      llvm::all_of(name, [](char c) { return isAlnum(c) || c == '_'; });
  std::string text;
  raw_string_ostream stream(text);
  if (isWord) {
    stream << name;
  } else {
    stream << '"';
    printEscapedString(name, stream);
    stream << '"';
  }
  return Algebra::of({Kind::Symbol, name.str(), {}, {}, text});
}

std::optional<StringRef> Size::getSymbol() const {
  const Atom *atom = Algebra::asAtom(*this);
  if (atom && atom->kind == Kind::Symbol)
    return atom->name;
  return std::nullopt;
}

Size operator+(const Size &lhs, const Size &rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return addSaturating(lhs.offset, rhs.offset);
  std::vector<Size::Term> terms = Size::Algebra::allTerms(lhs);
  llvm::append_range(terms, Size::Algebra::allTerms(rhs));
  return Size::Algebra::sum(std::move(terms));
}

Size operator*(const Size &lhs, const Size &rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return mulSaturating(lhs.offset, rhs.offset);
  std::vector<Size::Term> terms;
  for (const Size::Term &left : Size::Algebra::allTerms(lhs)) {
    for (const Size::Term &right : Size::Algebra::allTerms(rhs)) {
      Size::Term &term = terms.emplace_back();
      term.coefficient = mulSaturating(left.coefficient, right.coefficient);
      std::ranges::merge(left.factors, right.factors,
                         std::back_inserter(term.factors), atomPrecedes);
    }
  }
  return Size::Algebra::sum(std::move(terms));
}

bool operator==(const Size &lhs, const Size &rhs) {
  auto same = [](const Size::Term &left, const Size::Term &right) {
    return left.coefficient == right.coefficient &&
           haveSameFactors(left, right);
  };
  return lhs.offset == rhs.offset &&
         std::ranges::equal(lhs.terms, rhs.terms, same);
}

Size Size::floorDiv(const Size &divisor) const {
  if (divisor.isConstant())
    return Algebra::divideByConstant(*this,
                                     std::max<int64_t>(divisor.offset, 1));
  if (std::optional<Size> quotient = Algebra::divideExactly(*this, divisor))
    return *quotient;
  return Algebra::call(Kind::FloorDiv, "floordiv", *this, divisor);
}

Size Size::ceilDiv(const Size &divisor) const {
  if (divisor.isConstant())
    return (*this + max(divisor, 1) - 1).floorDiv(divisor);
  return (*this * -1).floorDiv(divisor) * -1;
}

Size Size::min(const Size &lhs, const Size &rhs) {
  if (lhs.isAtMost(rhs))
    return lhs;
  return rhs.isAtMost(lhs) ? rhs : Algebra::call(Kind::Min, "min", lhs, rhs);
}

Size Size::max(const Size &lhs, const Size &rhs) {
  if (lhs.isAtMost(rhs))
    return rhs;
  return rhs.isAtMost(lhs) ? lhs : Algebra::call(Kind::Max, "max", lhs, rhs);
}

bool Size::isAtMost(const Size &bound) const {
  if (isConstant() && bound.isConstant())
    return offset <= bound.offset;
  int budget = 256;
  return Algebra::isNonNegative(bound - *this, budget);
}

Size Size::substitute(function_ref<Size(StringRef)> valueOf) const {
  auto substituteAtom = [&](const Atom &atom) {
    if (atom.kind == Kind::Symbol)
      return valueOf(atom.name);
    Size lhs = atom.lhs.substitute(valueOf);
    Size rhs = atom.rhs.substitute(valueOf);
    if (atom.kind == Kind::FloorDiv)
      return lhs.floorDiv(rhs);
    return atom.kind == Kind::Min ? min(lhs, rhs) : max(lhs, rhs);
  };
  Size result = offset;
  for (const Term &term : terms) {
    Size value = term.coefficient;
    for (const AtomRef &atom : term.factors)
      value = value * substituteAtom(*atom);
    result = result + value;
  }
  return result;
}

void Size::forEachSymbol(function_ref<void(StringRef)> visit) const {
  for (const Term &term : terms) {
    for (const AtomRef &atom : term.factors) {
      if (atom->kind == Kind::Symbol)
        visit(atom->name);
      atom->lhs.forEachSymbol(visit);
      atom->rhs.forEachSymbol(visit);
    }
  }
}

std::string Size::str() const {
  if (isConstant())
    return std::to_string(offset);
  std::string text;
  for (const Term &term : Algebra::allTerms(*this)) {
    if (term.coefficient < 0)
      text += text.empty() ? "-" : " - ";
    else if (!text.empty())
      text += " + ";
    SmallVector<std::string> parts;
    uint64_t magnitude = AbsoluteValue(term.coefficient);
    if (magnitude != 1 || term.factors.empty())
      parts.push_back(std::to_string(magnitude));
    for (const AtomRef &atom : term.factors)
      parts.push_back(atom->text);
    text += join(parts, " * ");
  }
  return text;
}

Size product(ArrayRef<Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1),
                         std::multiplies<>());
}

std::string toString(ArrayRef<Size> sizes) {
  auto texts = map_range(sizes, [](const Size &size) { return size.str(); });
  return "[" + join(SmallVector<std::string>(texts), ", ") + "]";
}

} // namespace rabbet::graph
