// Runs hand-made tir through lowering, code emission and the runtime's host.

#include "rabbet/Backend/CPU/Emission.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "rabbet/Conversion/Passes.h"
#include "rabbet/Dialect/TIR/Transforms/Passes.h"
#include "rabbet/Pipeline/Registry.h"
#include "rabbet/Runtime/Executor.h"
#include "rabbet/Runtime/SharedObject.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Host.h"

#include <future>
#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace rabbet;
using llvm::formatv;

namespace {

struct Options {
  std::string triple = llvm::sys::getProcessTriple();
  cpu::CodeFormat format = cpu::CodeFormat::SharedObject;
  bool threaded = true;
};

/// The code for the ops of a module, or else the error.
std::string compile(const std::string &ops, const Options &options = {}) {
  MLIRContext context(Registry::create()->dialects);
  context.enableMultithreading(options.threaded);
  std::string error;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { error += diagnostic.str(); });

  auto module = parseSourceString<ModuleOp>(
      "module attributes {tir.targets = [#tir.target<\"llvm\", {mtriple = \"" +
          options.triple + "\"}>]} {" + ops + "}",
      &context);
  PassManager passes(&context);
  passes.addPass(tir::createPlanMemory());
  passes.addPass(createTIRToLLVM());
  if (!module || failed(passes.run(*module)))
    return error;
  FailureOr<std::string> code = cpu::emitCode(*module, options.format);
  return succeeded(code) ? *code : error;
}

class Program {
public:
  explicit Program(const std::string &ops) : image(compile(ops)) {}

  /// The failure's message; empty on success.
  std::string run(std::vector<int64_t> symbols,
                  std::vector<const void *> buffers = {}) {
    auto code = runtime::SharedObject::load(image);
    if (!code.ok())
      return "not compiled: " + image;
    auto entry = (*code)->lookup<rabbet::abi::Entry>(rabbet::abi::entryName);
    int32_t status =
        entry(executor.getHost(), nullptr, symbols.data(), buffers.data());
    return executor.finish(status).message;
  }

private:
  std::string image;
  runtime::Executor executor{2};
};

constexpr char squares[] = R"(
  tir.kernel @squares(%n: index, %y: memref<?xi64>) {
    %c0 = arith.constant 0 : index
    %limit = arith.constant 100 : index
    tir.tasks %n scratch %c0 {
    ^bb0(%task: index, %scratch: memref<?xi8>):
      %fits = arith.cmpi slt, %task, %limit : index
      tir.check %fits, "task {} of {}" (%task, %n)
      %square = arith.muli %task, %task : index
      %element = arith.index_cast %square : index to i64
      memref.store %element, %y[%task] : memref<?xi64>
    }
  }
  func.func @main(%n: index, %y: memref<?xi64>) {
    tir.call @squares[%n] outs(%y : memref<?xi64>)
    return
  })";

/// `@fill` writes a tag all over a buffer, and `@expect` fails unless it is
/// still there.
constexpr char tagKernels[] = R"(
  tir.kernel @fill(%n: index, %tag: index, %y: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %element = arith.index_cast %tag : index to i32
    scf.for %i = %c0 to %n step %c1 {
      memref.store %element, %y[%i] : memref<?xi32>
    }
  }
  tir.kernel @expect(%n: index, %tag: index, %x: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 {
      %element = memref.load %x[%i] : memref<?xi32>
      %found = arith.index_cast %element : i32 to index
      %intact = arith.cmpi eq, %found, %tag : index
      tir.check %intact, "buffer {} overwrote buffer {}" (%found, %tag)
    }
  })";

/// Buffers of random sizes and lifetimes, over the symbols %m and %n.
std::string makeRandomLifetimes(unsigned seed) {
  std::mt19937 random(seed);
  std::string body;
  std::vector<int> live;
  for (int next = 0; next < 80 || !live.empty();) {
    if (next < 80 && (live.empty() || random() % 5 < 3)) {
      const char *symbols[] = {"%one", "%m", "%n"};
      body += formatv(R"(
        %tag{0} = arith.constant {0} : index
        %factor{0} = arith.constant {1} : index
        %size{0} = arith.muli %factor{0}, {2} : index
        %b{0} = memref.alloc(%size{0}) : memref<?xi32>
        tir.call @fill[%size{0}, %tag{0}] outs(%b{0} : memref<?xi32>))",
                      next, random() % 200, symbols[random() % 3]);
      live.push_back(next++);
    } else {
      std::swap(live[random() % live.size()], live.back());
      body += formatv(R"(
        tir.call @expect[%size{0}, %tag{0}] outs(%b{0} : memref<?xi32>))",
                      live.back());
      live.pop_back();
    }
  }
  return std::string(tagKernels) + "func.func @main(%m: index, %n: index) {" +
         "%one = arith.constant 1 : index" + body + "\nreturn }";
}

/// Enough code to be compiled in several parts.
std::string makeManyKernels() {
  std::string ops, calls;
  for (int kernel = 0; kernel < 6; ++kernel) {
    ops += formatv("tir.kernel @k{0}(%i: index, %y: memref<?xf32>) {{\n"
                   "%v0 = memref.load %y[%i] : memref<?xf32>\n",
                   kernel);
    for (int op = 0; op < 2500; ++op)
      ops += formatv("%v{1} = arith.mulf %v{0}, %v0 : f32\n", op, op + 1);
    ops += "memref.store %v9, %y[%i] : memref<?xf32> }\n";
    calls += formatv("tir.call @k{0}[%i] outs(%y : memref<?xf32>)\n", kernel);
  }
  return ops + "func.func @main(%i: index, %y: memref<?xf32>) {" + calls +
         "return }";
}

} // namespace

TEST(Emission, TasksRunAndReportFailures) {
  Program program(squares);
  std::vector<int64_t> y(101);
  EXPECT_EQ(program.run({100}, {y.data()}), "");
  EXPECT_EQ(y[7], 49);
  EXPECT_EQ(y[99], 9801);
  EXPECT_EQ(program.run({101}, {y.data()}), "task 100 of 101");
}

TEST(Emission, OverflowingSizeIsRefused) {
  Program program(std::string(tagKernels) + R"(
    func.func @main(%n: index) {
      %size = arith.muli %n, %n : index
      %buffer = memref.alloc(%size) : memref<?xi32>
      tir.call @fill[%n, %n] outs(%buffer : memref<?xi32>)
      return
    })");
  // The first wraps to zero elements, and the second to zero bytes.
  for (int64_t n : {int64_t{1} << 32, int64_t{1} << 31})
    EXPECT_NE(program.run({n}).find("working memory"), std::string::npos);
  EXPECT_EQ(program.run({100}), "");
}

TEST(Emission, LiveBuffersNeverOverlap) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    Program program(makeRandomLifetimes(seed));
    for (int64_t m : {0, 1, 128, 301})
      for (int64_t n : {0, 3, 128})
        EXPECT_EQ(program.run({m, n}), "") << "seed " << seed;
  }
}

TEST(Emission, PartsLinkAndThreadsChangeNothing) {
  std::string ops = makeManyKernels();
  float y = -1;
  EXPECT_EQ(Program(ops).run({0}, {&y}), "");
  EXPECT_EQ(y, 1);

  auto other = std::async(std::launch::async, [&] { return compile(ops); });
  std::string image = compile(ops, {.threaded = false});
  EXPECT_TRUE(image == other.get());
}

TEST(Emission, ServesBothArchitectures) {
  constexpr size_t elfMachineOffset = 18;
  EXPECT_EQ(compile(squares, {.triple = "x86_64-linux-gnu"})[elfMachineOffset],
            '\x3e');
  EXPECT_EQ(compile(squares, {.triple = "aarch64-linux-gnu"})[elfMachineOffset],
            '\xb7');
  EXPECT_EQ(compile(squares, {.triple = "riscv64-unknown-linux-gnu"}),
            "cannot generate code for 'riscv64-unknown-linux-gnu'; use an "
            "x86_64 or aarch64 Linux triple");
}

TEST(Emission, PrintsText) {
  EXPECT_NE(compile(squares, {.format = cpu::CodeFormat::LLVMIR})
                .find("define i32 @rabbet_main("),
            std::string::npos);
  EXPECT_NE(compile(squares, {.format = cpu::CodeFormat::Assembly})
                .find("kernel.squares:"),
            std::string::npos);
}

TEST(Emission, RefusesToImportASymbol) {
  std::string error = compile(R"(
    tir.kernel @k(%i: index, %y: memref<?xf32>) {
      %x = memref.load %y[%i] : memref<?xf32>
      %power = math.exp %x : f32
      memref.store %power, %y[%i] : memref<?xf32>
    })");
  EXPECT_NE(error.find("undefined symbol: expf"), std::string::npos) << error;
}
