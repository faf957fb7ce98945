#include "rabbet/Dialect/TIR/IR/Emitter.h"

#include <numeric>

using namespace mlir;

namespace rabbet::tir {

struct IndexArithmetic {
  template <typename Op>
  static Index apply(Index lhs, Index rhs,
                     function_ref<int64_t(int64_t, int64_t)> fold) {
    if (!lhs.value && !rhs.value)
      return fold(lhs.constant, rhs.constant);
    Emitter &e = lhs.value ? *lhs.emitter : *rhs.emitter;
    Value left = e.value(lhs);
    Value right = e.value(rhs);
    return e.index(emitOnce<Op>(e, left, right));
  }

  template <typename Op>
  static Value emitOnce(Emitter &e, Value left, Value right) {
    Value &known = e.arithmetic[{TypeID::get<Op>(), left, right}];
    if (!known || !e.isInScope(known)) {
      OpBuilder::InsertionGuard guard(e);
      if (left.getParentBlock() == e.body && right.getParentBlock() == e.body &&
          e.getBlock() != e.body)
        e.setInsertionPoint(
            e.body->findAncestorOpInBlock(*e.getBlock()->getParentOp()));
      known = e.emit<Op>(left, right);
    }
    return known;
  }

  static Index withConstant(Index index, int64_t constant) {
    index.constant = constant;
    return index;
  }

  static Index add(Index lhs, Index rhs) {
    Index sum = lhs.value ? lhs : rhs;
    if (lhs.value && rhs.value)
      sum.value = emitOnce<arith::AddIOp>(*sum.emitter, lhs.value, rhs.value);
    return withConstant(sum, lhs.constant + rhs.constant);
  }

  static Index multiply(Index lhs, Index rhs) {
    if (!lhs.value)
      std::swap(lhs, rhs);
    if (!lhs.value || rhs.value || lhs.constant == 0)
      return apply<arith::MulIOp>(lhs, rhs, std::multiplies<>());
    return multiply(withConstant(lhs, 0), rhs) + lhs.constant * rhs.constant;
  }

  /// Arithmetic on such values is emitted outside all loops.
  static bool isInvariant(Index index) {
    return !index.value || index.value.getParentBlock() == index.emitter->body;
  }

  /// An invariant division is hoisted out of the loops, where it runs even if
  /// they are empty, so its divisor must never be zero.
  static Index getSafeDivisor(Index lhs, Index rhs) {
    return !rhs.value || (isInvariant(lhs) && isInvariant(rhs)) ? max(rhs, 1)
                                                                : rhs;
  }

  /// `x`, if `high` is `x / size` and `low` is `x % size`.
  static std::optional<Index> rejoin(Index high, Index low, Index size) {
    if (!high.value || !low.value || high.constant != 0 || low.constant != 0)
      return std::nullopt;
    auto quotient = high.value.getDefiningOp<arith::DivUIOp>();
    auto remainder = low.value.getDefiningOp<arith::RemUIOp>();
    if (!quotient || !remainder ||
        !llvm::equal(quotient.getOperands(), remainder.getOperands()) ||
        high.emitter->index(quotient.getRhs()) != size)
      return std::nullopt;
    return high.emitter->index(quotient.getLhs());
  }
};

Index Emitter::index(Value value) {
  if (auto constant = value.getDefiningOp<arith::ConstantIndexOp>())
    return constant.value();
  auto sum = value.getDefiningOp<arith::AddIOp>();
  if (sum && sum.getRhs().getDefiningOp<arith::ConstantIndexOp>())
    return index(sum.getLhs()) + index(sum.getRhs());
  Index index;
  index.value = value;
  index.emitter = this;
  return index;
}

Value Emitter::value(Index index) {
  if (index.value && index.constant == 0)
    return index.value;
  Value offset = constant(getIndexAttr(index.constant));
  return index.value ? IndexArithmetic::emitOnce<arith::AddIOp>(
                           *this, index.value, offset)
                     : offset;
}

static int64_t getKnownDivisor(Value value, int depth) {
  if (auto constant = value.getDefiningOp<arith::ConstantIndexOp>())
    return std::abs(constant.value());
  auto of = [&](Value operand) {
    return depth == 0 ? 1 : getKnownDivisor(operand, depth - 1);
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return std::gcd(of(loop.getLowerBound()), of(loop.getStep()));
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::MulIOp>(op))
    return of(op->getOperand(0)) * of(op->getOperand(1));
  if (isa_and_present<arith::AddIOp, arith::RemUIOp, arith::MinSIOp,
                      arith::MaxSIOp>(op))
    return std::gcd(of(op->getOperand(0)), of(op->getOperand(1)));
  return 1;
}

int64_t Index::getKnownDivisor() const {
  return std::gcd(constant,
                  value ? tir::getKnownDivisor(value, /*depth=*/6) : 0);
}

Index operator+(Index lhs, Index rhs) { return IndexArithmetic::add(lhs, rhs); }

Index operator-(Index lhs, Index rhs) {
  return lhs == rhs ? 0 : lhs + rhs * -1;
}

Index operator*(Index lhs, Index rhs) {
  if (lhs == 0 || rhs == 0)
    return 0;
  if (lhs == 1 || rhs == 1)
    return lhs == 1 ? rhs : lhs;
  return IndexArithmetic::multiply(lhs, rhs);
}

Index operator/(Index lhs, Index rhs) {
  if (lhs == 0 || rhs == 1)
    return lhs;
  return IndexArithmetic::apply<arith::DivUIOp>(
      lhs, IndexArithmetic::getSafeDivisor(lhs, rhs), std::divides<>());
}

Index operator%(Index lhs, Index rhs) {
  if (lhs == 0 || rhs == 1)
    return 0;
  return IndexArithmetic::apply<arith::RemUIOp>(
      lhs, IndexArithmetic::getSafeDivisor(lhs, rhs), std::modulus<>());
}

Index ceilDiv(Index lhs, Index rhs) { return (lhs + (rhs - 1)) / rhs; }

Index floorDiv(Index lhs, Index rhs) {
  return IndexArithmetic::apply<arith::FloorDivSIOp>(
      lhs, max(rhs, 1),
      [](int64_t a, int64_t b) { return llvm::divideFloorSigned(a, b); });
}

Index min(Index lhs, Index rhs) {
  return IndexArithmetic::apply<arith::MinSIOp>(
      lhs, rhs, [](int64_t a, int64_t b) { return std::min(a, b); });
}

Index max(Index lhs, Index rhs) {
  return IndexArithmetic::apply<arith::MaxSIOp>(
      lhs, rhs, [](int64_t a, int64_t b) { return std::max(a, b); });
}

Index product(ArrayRef<Index> sizes) {
  return std::accumulate(sizes.rbegin(), sizes.rend(), Index(1),
                         [](Index inner, Index size) { return size * inner; });
}

Index linearize(ArrayRef<Index> position, ArrayRef<Index> sizes) {
  SmallVector<std::pair<Index, Index>> innermostFirst;
  for (auto [at, size] :
       llvm::zip_equal(llvm::reverse(position), llvm::reverse(sizes))) {
    if (size == 1)
      continue;
    std::pair axis(at, size);
    while (!innermostFirst.empty()) {
      auto [low, lowSize] = innermostFirst.back();
      std::optional<Index> whole =
          IndexArithmetic::rejoin(axis.first, low, lowSize);
      if (!whole)
        break;
      axis = {*whole, axis.second * lowSize};
      innermostFirst.pop_back();
    }
    innermostFirst.push_back(axis);
  }
  Index offset = 0;
  for (auto [at, size] : llvm::reverse(innermostFirst))
    offset = offset * size + at;
  return offset;
}

Indices delinearize(Index offset, ArrayRef<Index> sizes) {
  Indices position(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes[axis] == 1)
      continue;
    if (llvm::all_of(sizes.take_front(axis),
                     [](Index size) { return size == 1; })) {
      position[axis] = offset;
      break;
    }
    position[axis] = offset % sizes[axis];
    offset = offset / sizes[axis];
  }
  return position;
}

std::pair<Index, Index> getTapsWithin(Index start, int64_t taps,
                                      int64_t dilation, Index size) {
  return {ceilDiv(max(0 - start, 0), dilation),
          min(ceilDiv(max(size - start, 0), dilation), taps)};
}

} // namespace rabbet::tir
