// Seeded random expressions, against the same arithmetic on plain integers.

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/PatternMatch.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"

#include <gtest/gtest.h>

#include <random>

using namespace rabbet::graph;

namespace {

constexpr std::array<llvm::StringLiteral, 3> symbols = {"a", "b", "odd name"};
constexpr size_t pointCount = 24;

/// A size, and what it should come to at each point.
struct Sample {
  Size size;
  std::array<int64_t, pointCount> values;
};

class SizeProperty : public testing::Test {
protected:
  SizeProperty() {
    // Zero and one are where symbolic reasoning goes wrong.
    for (auto [index, point] : llvm::enumerate(points))
      for (int64_t &value : point)
        value = pick(0, index < pointCount / 2 ? 2 : 13);
  }

  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  }

  Sample makeConstant(int64_t value) {
    Sample sample{value, {}};
    sample.values.fill(value);
    return sample;
  }

  Sample makeSymbol() {
    int64_t index = pick(0, symbols.size() - 1);
    Sample sample{Size::symbol(symbols[index]), {}};
    for (size_t point = 0; point < pointCount; ++point)
      sample.values[point] = points[point][index];
    return sample;
  }

  template <typename Function>
  static Sample combine(Size size, const Sample &lhs, const Sample &rhs,
                        Function function) {
    Sample sample{std::move(size), {}};
    std::ranges::transform(lhs.values, rhs.values, sample.values.begin(),
                           function);
    return sample;
  }

  Sample makePositive() {
    Sample symbol = makeSymbol();
    return combine(symbol.size + 1, symbol, makeConstant(1), std::plus());
  }

  Sample make(int depth) {
    if (depth == 0)
      return pick(0, 2) ? makeSymbol() : makeConstant(pick(-4, 6));
    Sample x = make(depth - 1);
    Sample y = make(pick(0, depth - 1));
    Sample divisor = pick(0, 2) ? makeConstant(pick(0, 6)) : makePositive();
    switch (pick(0, 6)) {
    case 0:
      return combine(x.size + y.size, x, y, std::plus());
    case 1:
      return combine(x.size - y.size, x, y, std::minus());
    case 2:
      return combine(x.size * y.size, x, y, std::multiplies());
    case 3:
      return combine(Size::min(x.size, y.size), x, y, std::ranges::min);
    case 4:
      return combine(Size::max(x.size, y.size), x, y, std::ranges::max);
    case 5:
      return combine(x.size.floorDiv(divisor.size), x, divisor,
                     [](int64_t n, int64_t d) {
                       return llvm::divideFloorSigned(n, notZero(d));
                     });
    default:
      return combine(x.size.ceilDiv(divisor.size), x, divisor,
                     [](int64_t n, int64_t d) {
                       return llvm::divideCeilSigned(n, notZero(d));
                     });
    }
  }

  static int64_t notZero(int64_t divisor) {
    return std::max<int64_t>(divisor, 1);
  }

  Size evaluate(const Size &size, size_t point) {
    return size.substitute([&](llvm::StringRef name) {
      return points[point][llvm::find(symbols, name) - symbols.begin()];
    });
  }

  std::mt19937 random{1};
  std::array<std::array<int64_t, symbols.size()>, pointCount> points;
};

TEST_F(SizeProperty, EvaluatesAsIntegersDo) {
  for (int round = 0; round < 3000; ++round) {
    Sample sample = make(3);
    for (size_t point = 0; point < pointCount; ++point)
      ASSERT_EQ(evaluate(sample.size, point).getConstant(),
                sample.values[point])
          << sample.size.str() << " at "
          << toString(Shape(points[point].begin(), points[point].end()));
  }
}

TEST_F(SizeProperty, ProvesOnlyBoundsThatHold) {
  int proofs = 0;
  for (int round = 0; round < 5000; ++round) {
    Sample lhs = make(pick(0, 3));
    Sample rhs = make(pick(0, 2));
    if (!lhs.size.isAtMost(rhs.size))
      continue;
    ++proofs;
    ASSERT_TRUE(std::ranges::equal(lhs.values, rhs.values, std::less_equal()))
        << lhs.size.str() << " <= " << rhs.size.str();
  }
  EXPECT_GT(proofs, 500);
}

TEST_F(SizeProperty, EqualPolynomialsCompareEqual) {
  for (int round = 0; round < 500; ++round) {
    Size x = make(2).size, y = make(2).size, z = make(1).size;
    ASSERT_EQ((x + y).str(), (y + x).str());
    ASSERT_EQ(((x * y) * z).str(), (x * (z * y)).str());
    ASSERT_TRUE(x * (y + z) == x * y + z * x);
    ASSERT_EQ(hash_value(x + y - y), hash_value(x));
    ASSERT_TRUE(Size::min(x, x) == x);
    ASSERT_TRUE((x * 6).floorDiv(3) == x * 2);
  }
}

TEST_F(SizeProperty, ParsesAsItPrints) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<GraphDialect>();
  for (int round = 0; round < 1000; ++round) {
    Size size = make(3).size;
    auto parsed = llvm::dyn_cast_if_present<SizesAttr>(
        mlir::parseAttribute("#graph.sizes<" + size.str() + ">", &context));
    ASSERT_TRUE(parsed) << size.str();
    ASSERT_EQ(parsed.getValue().front().str(), size.str());
  }
}

TEST(Size, ProvesWhatModelsNeed) {
  Size n = Size::symbol("n"), past = Size::symbol("past");
  EXPECT_TRUE(n.isAtMost(n + past));
  EXPECT_TRUE(Size::min(n, 512).isAtMost(512));
  EXPECT_TRUE((n.floorDiv(2) * 2).isAtMost(n));
  EXPECT_FALSE(Size(1).isAtMost(n));
  EXPECT_TRUE(n.ceilDiv(2).ceilDiv(2) == n.ceilDiv(4));
  EXPECT_TRUE((n * past * 64).floorDiv(n * 8) == past * 8);
}

// So the -1 of a reshape keeps its size when the batch is empty.
TEST(Size, ExactQuotientHoldsForAZeroDivisorToo) {
  Size n = Size::symbol("n");
  auto zero = [](llvm::StringRef) { return Size(0); };
  EXPECT_EQ((n * 6).floorDiv(n).substitute(zero).getConstant(), 6);
  EXPECT_EQ(Size(7).floorDiv(n).substitute(zero).getConstant(), 7);
}

TEST(Size, Saturates) {
  EXPECT_EQ((Size(INT64_MAX) + 1).getConstant(), INT64_MAX);
  EXPECT_EQ((Size(INT64_MAX) * -2).getConstant(), -INT64_MAX);
}

} // namespace
