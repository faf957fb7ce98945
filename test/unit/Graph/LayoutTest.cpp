#include "rabbet/Dialect/Graph/IR/Layout.h"

#include <gtest/gtest.h>

#include <random>

using namespace rabbet::graph;

static Layout parse(llvm::StringRef name) {
  return Layout::parse(name, "NCHW").value_or(Layout());
}

TEST(Layout, StoresAxesAsItsNameSays) {
  Shape logical = {Size::symbol("n"), 8, 5, 6};
  auto getStored = [&](llvm::StringRef name) {
    std::optional<Shape> stored = parse(name).getStoredShape(logical);
    return stored ? toString(*stored) : "none";
  };
  EXPECT_EQ(getStored("NHWC"), "[n, 5, 6, 8]");
  EXPECT_EQ(getStored("NCHW3w4c"), "[n, 2, 5, 2, 3, 4]");
  EXPECT_EQ(getStored("NCHW3c"), "none");
  EXPECT_EQ(getStored("NCHW2n"), "none");
}

TEST(Layout, RefusesMalformedNames) {
  for (llvm::StringRef name :
       {"", "NCH", "NCHH", "nchw", "NCHWc", "NCHW4", "NCHW4C", "NCHW4x",
        "NCHW1c", "NCHW0c", "NCHW-4c", "NCHW2c2c", "N4cCHW", "NCHW9999999999c"})
    EXPECT_FALSE(Layout::parse(name, "NCHW")) << name.str();
}

TEST(Layout, RandomNamesAndShapesRoundTrip) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string letters = Layout::getDataLetters(1 + random() % 3);
    std::string name = letters;
    std::ranges::shuffle(name, random);
    Shape logical;
    for (char letter : letters) {
      logical.push_back(static_cast<int64_t>(1 + random() % 12));
      if (random() % 3 == 0)
        name += std::to_string(2 + random() % 3) + char(std::tolower(letter));
    }
    SCOPED_TRACE(name + " " + toString(logical));
    Layout layout = Layout::parse(name, letters).value_or(Layout());
    ASSERT_EQ(layout.getName(letters), name);

    Layout fitted = layout.fitTo(logical);
    EXPECT_EQ(layout.getStoredShape(logical).has_value(), fitted == layout);
    Shape stored = fitted.getStoredShape(logical).value_or(Shape());
    EXPECT_TRUE(product(stored) == product(logical));
    EXPECT_TRUE(fitted.getLogicalShape(stored) == logical);
  }
}
