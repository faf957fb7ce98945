#include "Recorder.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "rabbet/Compiler/Compile.h"
#include "llvm/Support/FileSystem.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace rabbet;
using llvm::cantFail;
using llvm::toString;

namespace {

using Names = std::vector<std::string>;

TEST(Nesting, InnerLevelOverrides) {
  EXPECT_EQ(PassContext{.optLevel = 3}.nest({.optLevel = 0}).optLevel, 0);
}

TEST(Nesting, InnerConfigOverridesSingleKeys) {
  PassContext outer{.config = {{"a.x", "1"}, {"a.y", "2"}}};
  std::map<std::string, std::string> expected = {
      {"a.x", "1"}, {"a.y", "3"}, {"b.x", "4"}};
  EXPECT_EQ(outer.nest({.config = {{"a.y", "3"}, {"b.x", "4"}}}).config,
            expected);
}

TEST(Nesting, ListsOfPassesAreAppended) {
  PassContext outer{.requiredPasses = {"a"}, .disabledPasses = {"b", "c"}};
  PassContext nested =
      outer.nest({.requiredPasses = {"d"}, .disabledPasses = {"c", "e"}});
  EXPECT_EQ(nested.requiredPasses, (Names{"a", "d"}));
  EXPECT_EQ(nested.disabledPasses, (Names{"b", "c", "e"}));
}

TEST(Nesting, WhatIsNotGivenIsInherited) {
  PassContext outer{
      1, {"a"}, {"b"}, {{"a.x", "1"}}, {std::make_shared<Instrument>()}};
  PassContext nested = outer.nest({}).nest({});
  EXPECT_EQ(nested.optLevel, 1);
  EXPECT_EQ(nested.requiredPasses, outer.requiredPasses);
  EXPECT_EQ(nested.disabledPasses, outer.disabledPasses);
  EXPECT_EQ(nested.config, outer.config);
  EXPECT_EQ(nested.instruments, outer.instruments);
}

std::string select(const PassContext &context) {
  llvm::Expected<Pipeline> selected =
      context.select({{.pass = "needed", .essential = true},
                      {.pass = "asked"},
                      {.pass = "one", .level = 1},
                      {.pass = "three", .level = 3}});
  return selected ? printPipeline(*selected) : toString(selected.takeError());
}

TEST(Selection, LevelDropsOnlyOptionalPasses) {
  EXPECT_EQ(select({}), "builtin.module(needed,asked,one,three)");
  EXPECT_EQ(select({.optLevel = 2}), "builtin.module(needed,asked,one)");
  EXPECT_EQ(select({.optLevel = 0}), "builtin.module(needed,asked)");
}

TEST(Selection, RequiredAndConfiguredPassesRunAtEveryLevel) {
  EXPECT_EQ(select({.optLevel = 0,
                    .requiredPasses = {"three"},
                    .config = {{"one.x", "1"}}}),
            "builtin.module(needed,asked,one{x=1},three)");
}

TEST(Selection, DisablingWinsExceptOverLowering) {
  EXPECT_EQ(
      select({.requiredPasses = {"one"}, .disabledPasses = {"one", "asked"}}),
      "builtin.module(needed,three)");
  EXPECT_EQ(select({.disabledPasses = {"needed"}}),
            "'needed' cannot be disabled: lowering needs it");
}

/// Runs `action`, and leaves its name on the module.
struct TestPass : PassWrapper<TestPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TestPass)
  using Action = void (*)(TestPass &);

  TestPass(StringRef name, Action action) : name(name), action(action) {}
  StringRef getArgument() const override { return name; }
  void runOnOperation() override {
    getOperation()->setAttr(("test." + name).str(),
                            UnitAttr::get(&getContext()));
    action(*this);
  }

  void fail() {
    getOperation().emitError("it broke");
    signalPassFailure();
  }

  void runCse() {
    OpPassManager nested("builtin.module");
    ASSERT_TRUE(succeeded(parsePassPipeline("func.func(cse)", nested)));
    if (failed(runPipeline(nested, getOperation())))
      signalPassFailure();
  }

  StringRef name;
  Action action;
};

class Instruments : public testing::Test {
protected:
  Instruments() {
    addPass("x", [](TestPass &) {});
    addPass("y", [](TestPass &) {});
    addPass("broken", [](TestPass &pass) { pass.fail(); });
    addPass("crashing", [](TestPass &) { std::abort(); });
    addPass("outer", [](TestPass &pass) { pass.runCse(); });
  }

  void addPass(StringRef name, TestPass::Action action) {
    cantFail(registry->passes.addPass(
        [=] { return std::make_unique<TestPass>(name, action); }));
  }

  /// Returns the error's message.
  std::string run(StringRef text, const PassContext &inner,
                  const PassContext &outer = {}) {
    return toString(runPipeline(module, text, inner, outer));
  }
  std::string run(StringRef text) { return run(text, {.instruments = {a, b}}); }
  bool hasRun(StringRef pass) {
    return module.getOp()->hasAttr(("test." + pass).str());
  }

  std::shared_ptr<Registry> registry = Registry::create();
  Module module = cantFail(Module::parse(
      registry, "func.func @f() { return } func.func @g() { return }"));
  Log log;
  std::shared_ptr<Recorder> a = std::make_shared<Recorder>("a", log);
  std::shared_ptr<Recorder> b = std::make_shared<Recorder>("b", log);
  std::shared_ptr<Recorder> c = std::make_shared<Recorder>("c", log);
};

TEST_F(Instruments, AreCalledInListOrder) {
  EXPECT_EQ(run("x"), "");
  EXPECT_EQ(log,
            (Log{"a enter", "b enter", "a ask x", "b ask x", "a before x",
                 "b before x", "a after x", "b after x", "a exit", "b exit"}));
}

TEST_F(Instruments, InnerOnesComeLastAndAreEnteredOnce) {
  llvm::Error error =
      PassContext().within({.instruments = {a}}, [&](const PassContext &outer) {
        return runPipeline(module, "x",
                           {.requiredPasses = {"x"}, .instruments = {b, a}},
                           outer);
      });
  EXPECT_EQ(toString(std::move(error)), "");
  EXPECT_EQ(log, (Log{"a enter", "b enter", "a before x", "b before x",
                      "a after x", "b after x", "b exit", "a exit"}));
}

TEST_F(Instruments, AllAreAskedAndOneCanSkipAPass) {
  a->allows = false;
  EXPECT_EQ(run("x"), "");
  EXPECT_FALSE(hasRun("x"));
  EXPECT_EQ(log, (Log{"a enter", "b enter", "a ask x", "b ask x", "a exit",
                      "b exit"}));
}

TEST_F(Instruments, HearNothingOfADisabledPass) {
  EXPECT_EQ(run("x", {.disabledPasses = {"x"}, .instruments = {a}}), "");
  EXPECT_EQ(log, (Log{"a enter", "a exit"}));
}

TEST_F(Instruments, SeeAStepOnManyOpsOnce) {
  EXPECT_EQ(run("func.func(cse)", {.instruments = {a}}), "");
  EXPECT_EQ(log, (Log{"a enter", "a ask cse", "a before cse", "a after cse",
                      "a exit"}));
}

TEST_F(Instruments, SeePassesThatAPassStarts) {
  EXPECT_EQ(
      run("outer", {.requiredPasses = {"outer", "cse"}, .instruments = {a}}),
      "");
  EXPECT_EQ(log,
            (Log{"a enter", "a before outer", "a before cse", "a after cse",
                 "a before cse", "a after cse", "a after outer", "a exit"}));
}

TEST_F(Instruments, HearOfAFailedPass) {
  EXPECT_EQ(run("broken,x", {.instruments = {a}}), "<memory>: it broke");
  EXPECT_EQ(log, (Log{"a enter", "a ask broken", "a before broken",
                      "a failed broken", "a exit"}));
}

TEST_F(Instruments, FailingToEnterUnwinds) {
  c->failsAt = "enter";
  EXPECT_EQ(run("x", {.instruments = {a, b, c}}), "c gave up");
  EXPECT_EQ(log, (Log{"a enter", "b enter", "c enter", "b exit", "a exit"}));
}

TEST_F(Instruments, FailingToExitLetsTheOthersExit) {
  a->failsAt = "exit";
  EXPECT_EQ(run(""), "a gave up");
  EXPECT_EQ(log, (Log{"a enter", "b enter", "a exit", "b exit"}));
}

TEST_F(Instruments, FailingAroundAPassStopsTheRunButNotTheNext) {
  for (std::string event : {"ask x", "before x", "after x"}) {
    SCOPED_TRACE(event);
    log.clear();
    a->failsAt = event;
    EXPECT_EQ(run("x,y"), "a gave up");
    EXPECT_EQ(Log(log.end() - 3, log.end()),
              (Log{"a " + event, "a exit", "b exit"}));
    EXPECT_EQ(hasRun("x"), event == "after x");
    EXPECT_FALSE(hasRun("y"));
  }
  a->failsAt = "";
  EXPECT_EQ(run("x,y"), "");
  EXPECT_TRUE(hasRun("y"));
}

TEST_F(Instruments, FailingAfterTheLastPassIsReported) {
  b->failsAt = "after x";
  EXPECT_EQ(run("x"), "b gave up");
}

TEST_F(Instruments, FailingInANestedPassFailsTheOuterOne) {
  a->failsAt = "before cse";
  EXPECT_EQ(run("outer,x", {.instruments = {a}}), "a gave up");
  EXPECT_EQ(Log(log.end() - 3, log.end()),
            (Log{"a before cse", "a failed outer", "a exit"}));
}

TEST_F(Instruments, TheReproducerOutlivesACrash) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::string path = testing::TempDir() + "rabbet-reproducer-test.mlir";
  PassContext context{.instruments = {createCrashReproducer(path)}};
  EXPECT_DEATH(run("x,crashing,y", context), "");
  std::string text = cantFail(readIRFile(path))->getBuffer().str();
  EXPECT_NE(text.find("test.x"), text.npos);
  EXPECT_NE(text.find(R"text(pipeline: "builtin.module(crashing)")text"),
            text.npos);

  EXPECT_EQ(run("x", context), "");
  EXPECT_EQ(cantFail(readIRFile(path))->getBuffer(), text);
  EXPECT_FALSE(llvm::sys::fs::remove(path));
  EXPECT_EQ(run("x", context), "");
  EXPECT_FALSE(llvm::sys::fs::exists(path));
}

TEST_F(Instruments, OneRegistrysPassesDoNotReachAnother) {
  EXPECT_TRUE(registry->passes.contains("broken"));
  EXPECT_FALSE(Registry::create()->passes.contains("broken"));
}

} // namespace
