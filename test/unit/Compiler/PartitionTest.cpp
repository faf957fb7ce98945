#include "rabbet/Compiler/Compile.h"
#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace rabbet;
using llvm::cantFail;

namespace {

constexpr const char *opNames[] = {"matmul", "add", "mul",  "sub",
                                   "relu",   "sin", "tanh", "abs"};
constexpr size_t binaryOpCount = 4;

/// Some values are dead, some are constant, and results may repeat.
std::string makeGraph(std::mt19937 &random, size_t size) {
  std::string text =
      "!t = tensor<2x2xf32>\n"
      "func.func @main(%v0: !t, %v1: !t) -> (!t, !t, !t, !t) {\n"
      "%v2 = graph.constant dense<2.0> : !t\n"
      "%v3 = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t\n";
  auto pick = [&](size_t end) {
    return end - 1 - random() % (random() % 4 ? 3 : end);
  };
  for (size_t i = 4; i < size; ++i) {
    size_t op = random() % std::size(opNames);
    size_t lhs = pick(i), rhs = pick(i);
    text += llvm::formatv("%v{0} = graph.{1} %v{2}", i, opNames[op], lhs);
    text += op < binaryOpCount
                ? llvm::formatv(", %v{0} : !t, !t -> !t\n", rhs).str()
                : " : !t\n";
  }
  text += "return %v" + std::to_string(size - 1);
  for (int i = 0; i < 3; ++i)
    text += ", %v" + std::to_string(pick(size));
  return text + " : !t, !t, !t, !t\n}\n";
}

bool isListed(Operation *op, const Target &target) {
  return llvm::is_contained(target.get<StringList>("ops"),
                            op->getName().stripDialect());
}

/// Careless on purpose: the user may be taken, or one of several.
OpList matchPair(Operation *first, const Target &target,
                 CompositePattern::IsFree) {
  if (first->use_empty() || !isListed(first, target) ||
      !isListed(*first->user_begin(), target))
    return {};
  return {first, *first->user_begin()};
}

std::shared_ptr<Registry> makeRegistry() {
  std::shared_ptr<Registry> registry = Registry::create();
  Codegen codegen{
      .patterns = {{"pair", matchPair}},
      .checkSupport = [](Operation *op, const Target &target) -> llvm::Error {
        if (isListed(op, target))
          return llvm::Error::success();
        return makeError("not listed");
      },
      .runtimeModule = {"none", ""},
      .compile =
          [](func::FuncOp, const Target &) {
            return FailureOr<std::string>(std::string());
          }};
  for (const char *name : {"one", "two"})
    cantFail(registry->targets.add({.name = name,
                                    .summary = "",
                                    .role = TargetRole::Library,
                                    .options = {{"ops", StringList(), ""}},
                                    .codegen = codegen}));
  return registry;
}

/// Gives equal numbers exactly to equal expressions, looking through calls. It
/// runs ops in their order, so a cycle shows as a value that is not there yet.
class Evaluator {
public:
  std::vector<size_t> run(ModuleOp module, StringRef name = "main",
                          const std::vector<size_t> &arguments = {1, 2}) {
    auto function = module.lookupSymbol<func::FuncOp>(name);
    DenseMap<Value, size_t> values;
    for (auto [argument, value] :
         llvm::zip_equal(function.getArguments(), arguments))
      values[argument] = value;
    std::vector<size_t> operands;
    for (Operation &op : function.front()) {
      operands.clear();
      for (Value operand : op.getOperands()) {
        EXPECT_TRUE(values.contains(operand));
        operands.push_back(values.lookup(operand));
      }
      auto call = dyn_cast<func::CallOp>(op);
      std::vector<size_t> results =
          call ? run(module, call.getCallee(), operands)
               : std::vector{number(op, operands)};
      for (auto [result, value] : llvm::zip(op.getResults(), results))
        values[result] = value;
    }
    return operands;
  }

private:
  size_t number(Operation &op, const std::vector<size_t> &operands) {
    std::string what = op.getName().getStringRef().str();
    llvm::raw_string_ostream(what) << op.getPropertiesAsAttribute();
    return numbers.try_emplace({what, operands}, numbers.size() + 3)
        .first->second;
  }

  std::map<std::pair<std::string, std::vector<size_t>>, size_t> numbers;
};

void checkRegion(func::FuncOp region, const StringList &supported) {
  ValueRange results = region.front().getTerminator()->getOperands();
  EXPECT_FALSE(results.empty());
  EXPECT_EQ(DenseSet<Value>(results.begin(), results.end()).size(),
            results.size());
  bool hasHeavyOp = false;
  for (const Unit &unit : getUnits(region)) {
    EXPECT_EQ(unit.ops.size(), unit.pattern.empty() ? 1U : 2U);
    if (unit.ops.size() == 2) {
      EXPECT_EQ(unit.ops[0]->getNextNode(), unit.ops[1]);
      EXPECT_TRUE(llvm::all_of(unit.ops[0]->getUsers(), [&](Operation *user) {
        return user == unit.ops[1];
      }));
    }
    for (Operation *op : unit.ops) {
      StringRef name = op->getName().stripDialect();
      EXPECT_TRUE(name == "constant" || llvm::is_contained(supported, name));
      hasHeavyOp |= name == "matmul";
    }
  }
  EXPECT_TRUE(hasHeavyOp);
}

TEST(Partition, RandomGraphsKeepTheirResultsAndGetNoCycle) {
  std::shared_ptr<Registry> registry = makeRegistry();
  std::map<std::string, size_t> regionCounts;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::map<std::string, StringList> supported;
    std::string targets;
    for (const char *kind : {"one", "two"}) {
      StringList &ops = supported[kind] = {"none"};
      for (const char *name : opNames)
        if (random() % 5 < 3)
          ops.emplace_back(name);
      targets += llvm::formatv("{0} -ops={1}, ", kind, llvm::join(ops, ","));
    }
    Module module =
        cantFail(Module::parse(registry, makeGraph(random, 8 + seed / 2)));
    Evaluator evaluator;
    std::vector<size_t> expected = evaluator.run(module.getOp());

    llvm::Error error = runPipeline(
        module, "tir-set-targets{targets={" + targets + "llvm}}," +
                    (seed % 2 ? "graph-place," : "") + "graph-partition");
    ASSERT_EQ(toString(std::move(error)), "");
    EXPECT_EQ(evaluator.run(module.getOp()), expected);
    for (const auto &[kind, ops] : supported) {
      for (func::FuncOp region : getRegions(module.getOp(), kind)) {
        checkRegion(region, ops);
        ++regionCounts[kind];
      }
    }
  }
  EXPECT_GT(regionCounts["one"], 100U);
  EXPECT_GT(regionCounts["two"], 30U);
}

TEST(Partition, ACodegenMustBeComplete) {
  TargetRegistry kinds;
  EXPECT_EQ(
      toString(kinds.add({.name = "npu", .summary = "", .codegen = Codegen()})),
      "the codegen of 'npu' needs a compile step and a runtime module");
}

} // namespace
