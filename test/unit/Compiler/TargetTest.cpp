#include "rabbet/Compiler/Compile.h"

#include <gtest/gtest.h>
#include <random>

using namespace rabbet;
using llvm::cantFail;
using llvm::toString;

namespace {

class Parsing : public testing::Test {
protected:
  Parsing() {
    cantFail(
        kinds.add({.name = "lib", .summary = "", .role = TargetRole::Library}));
    cantFail(kinds.add({.name = "gpu",
                        .summary = "",
                        .options = {{"fast-math", false, ""},
                                    {"units", int64_t{4}, ""},
                                    {"path", std::string(), ""},
                                    {"extensions", StringList(), ""}}}));
    cantFail(kinds.add(
        {.name = "cpu",
         .summary = "",
         .role = TargetRole::Host,
         .options = {{"size", std::string("big"), "", {"big", "small"}}},
         .emitHostCode = [](mlir::ModuleOp) { return HostCode(); }}));
  }

  /// The targets, or the error's message.
  std::string parse(llvm::StringRef text,
                    std::vector<TargetOverride> overrides = {}) {
    llvm::Expected<Targets> targets = parseTargets(text, kinds, overrides);
    return targets ? printTargets(*targets) : toString(targets.takeError());
  }

  TargetRegistry kinds;
};

TEST_F(Parsing, TheHostMayBeLeftOut) {
  EXPECT_EQ(parse(""), "cpu -size=big");
  EXPECT_EQ(parse(" lib "), "lib, cpu -size=big");
}

TEST_F(Parsing, ACommaStaysOnlyInAListOrInQuotes) {
  EXPECT_EQ(
      parse("lib,gpu --fast_math -extensions=+a,-b -path='x, y' -units=8,cpu"),
      "lib, gpu -fast-math=true -units=8 -path=\"x, y\" -extensions=+a,-b, cpu "
      "-size=big");
  EXPECT_EQ(parse("gpu -path=/opt/a.json"),
            "gpu -fast-math=false -units=4 -path=/opt/a.json, cpu -size=big");
}

TEST_F(Parsing, JsonMeansTheSame) {
  std::string expected =
      parse("gpu -units=2 -fast-math -extensions=a,b, cpu -size=small");
  std::string gpu =
      R"({"kind": "gpu", "units": 2, "fast_math": true, "extensions": ["a", "b"])";
  EXPECT_EQ(parse("[" + gpu + R"(}, "cpu -size=small"])"), expected);
  EXPECT_EQ(parse(gpu + R"(, "host": {"kind": "cpu", "size": "small"}})"),
            expected);
}

TEST_F(Parsing, AFlagOverridesTheTextUnlessItIsADefault) {
  EXPECT_EQ(parse("cpu -size=big", {{"cpu", "size", "small"}}),
            "cpu -size=small");
  EXPECT_EQ(parse("cpu -size=big", {{"cpu", "size", "small", true}}),
            "cpu -size=big");
  EXPECT_EQ(parse("cpu", {{"cpu", "size", "small", true}}), "cpu -size=small");
}

TEST_F(Parsing, AnOptionOfAnAbsentKindIsRefused) {
  EXPECT_EQ(parse("cpu", {{"gpu", "units", "2"}}),
            "--target-gpu-units is an option of 'gpu', which is not in "
            "--target; add it there");
}

TEST_F(Parsing, NoTextIsDropped) {
  const std::pair<const char *, const char *> cases[] = {
      {"lip", "unknown target 'lip'; did you mean 'lib'? Known targets: cpu, "
              "gpu, lib"},
      {"gpu -unit=2", "unknown gpu option 'unit'; did you mean 'units'?"},
      {"cpu -size=smal",
       "unknown size 'smal'; did you mean 'small'? Choices: big, small"},
      {"gpu -units 2", "needs a value: write -units=VALUE"},
      {"gpu -units=2x", "'units' takes an integer, not '2x'"},
      {"gpu -units=2 -units=3", "'units' is given twice"},
      {"gpu -extensions=a,,b", "one comma between items"},
      {"gpu -path='a", "missing ' after 'a'"},
      {"gpu cpu", "expected ',' or -OPTION=VALUE before 'cpu'"},
      {"gpu,", "expected a target's name at the end"},
      {"-units=2", "expected a target's name before '-units=2'"},
      {"gpu, gpu", "'gpu' is given twice"},
      {"cpu, lib", "put 'lib' before 'cpu'"},
      {R"({"units": 2})", "an object with a \"kind\""},
      {R"({"kind": "gpu", "units": [2]})", "takes a value of type int"},
      {R"({"kind": "gpu", "units": 2, "units": 3})",
       "the key 'units' is given twice"},
      {R"({"kind": "gpu"} x)", "not valid JSON"},
  };
  for (auto [text, message] : cases)
    EXPECT_NE(parse(text).find(message), std::string::npos)
        << text << " gave " << parse(text);
}

TEST_F(Parsing, AnyValueSurvivesInAPipeline) {
  std::mt19937 random(1);
  constexpr std::string_view letters = "ax2 ,=-'\"\\{}()\n";
  for (int trial = 0; trial < 500; ++trial) {
    std::string path;
    for (int length = random() % 8; length > 0; --length)
      path += letters[random() % letters.size()];
    Targets targets =
        cantFail(parseTargets("gpu", kinds, {{"gpu", "path", path}}));
    std::string text = printPipeline(
        {{.pass = "p", .options = {{"targets", printTargets(targets)}}}});
    std::string read = cantFail(parsePipeline(text))[0].options["targets"];
    EXPECT_EQ(cantFail(parseTargets(read, kinds))[0].get<std::string>("path"),
              path);
  }
}

TEST_F(Parsing, BadDeclarationsAreRefused) {
  EXPECT_EQ(toString(kinds.add({.name = "gpu", .summary = ""})),
            "there already is a target called 'gpu'");
  EXPECT_TRUE(llvm::errorToBool(kinds.add({.name = "My GPU", .summary = ""})));
  EXPECT_TRUE(llvm::errorToBool(
      kinds.add({.name = "host", .summary = "", .role = TargetRole::Host})));
  EXPECT_TRUE(llvm::errorToBool(kinds.addHook("npu", Hook::Graph, {})));
}

TEST(InputShapes, NamesMayHoldAnything) {
  InputShapes shapes;
  cantFail(
      parseInputShapes("my-in:[1, -1] a/b/c:0:[0],s : [] 'x:[':[2]", shapes));
  EXPECT_EQ(
      shapes,
      (InputShapes{
          {"my-in", {1, -1}}, {"a/b/c:0", {0}}, {"s", {}}, {"x:[", {2}}}));
}

TEST(InputShapes, SizesMayBeNames) {
  InputShapes shapes;
  cantFail(parseInputShapes("x:[batch, 3, ?]", shapes));
  EXPECT_EQ(shapes["x"], (InputShapes::mapped_type{"batch", 3, "?"}));
}

TEST(InputShapes, NoTextIsDropped) {
  for (const char *text : {"", "x", "x:1,2", "x:[1,2", "x:[1] y", "x:[1,,2]",
                           "x:[1 2]", "x:[2n]", "x:[-2]", "x:[1] x:[2]", ":[1]",
                           "x:[1]]", "'x:[1]", "x:[99999999999999999999]"}) {
    InputShapes shapes;
    EXPECT_TRUE(llvm::errorToBool(parseInputShapes(text, shapes))) << text;
  }
}

} // namespace
