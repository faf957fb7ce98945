// A codegen of the whole-region kind: it writes a region as C, and has a C
// compiler build that into an engine. docs/codegens.md walks through it.

#include "Engine.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Compiler/Plugin.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Weights.h"
#include "rabbet/Target/Target.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace rabbet;
using llvm::formatv;

namespace {

//===- Which ops it takes -------------------------------------------------===//

/// An element of the result, in C, from those of the operands, `a` and `b`.
/// Empty for any other op.
StringRef getFormula(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](graph::AddOp) { return "a + b"; })
      .Case([](graph::SubOp) { return "a - b"; })
      .Case([](graph::MulOp) { return "a * b"; })
      .Case([](graph::ReluOp) { return "a < 0 ? 0 : a"; })
      .Case([](graph::TanhOp) { return "tanhf(a)"; })
      .Case([](graph::SigmoidOp) { return "1 / (1 + expf(-a))"; })
      .Default(StringRef());
}

graph::Size getColumns(Value tensor) {
  graph::Shape shape = graph::getShape(tensor);
  return shape.empty() ? 1 : shape.back();
}

graph::Size getRows(Value tensor) {
  graph::Shape shape = graph::getShape(tensor);
  return shape.empty() ? 1 : graph::product(ArrayRef(shape).drop_back());
}

/// Users see these reasons in `--dump-offloads`.
llvm::Error checkSupport(Operation *op, const Target &) {
  auto matmul = dyn_cast<graph::MatmulOp>(op);
  if (!matmul && getFormula(op).empty())
    return makeError("it has no " + op->getName().stripDialect());
  for (Value operand : op->getOperands()) {
    if (!getElementTypeOrSelf(operand).isF32())
      return makeError("it takes only float32");
    if (!getColumns(operand).isConstant())
      return makeError("it needs a last axis of constant size");
    if (!matmul && getRows(operand) != 1 &&
        getRows(operand) != getRows(op->getResult(0)))
      return makeError("it broadcasts only a single row or column");
  }
  if (matmul && (matmul.getRhs().getType().getRank() != 2 ||
                 !matmul.getRhs().getType().hasStaticShape()))
    return makeError("it multiplies only by a matrix of constant size");
  return llvm::Error::success();
}

//===- From a region to C -------------------------------------------------===//

class Emitter {
public:
  LogicalResult emit(func::FuncOp region);

  std::string getSource() const;
  StringRef getWeights() const { return weights; }

private:
  /// Where a tensor lies and how many rows it has, as C expressions.
  struct Place {
    std::string data;
    std::string rows;
  };

  LogicalResult addWeight(graph::ConstantOp constant);
  void addStep(Operation *op, const DenseMap<Value, size_t> &outputs);
  std::string emitMatmul(graph::MatmulOp op) const;
  std::string emitElementwise(Operation *op) const;

  /// The address of the tensor's row `row`, or of its only one.
  std::string getRow(Value tensor) const {
    return formatv("({0} + {1} * {2})", places.at(tensor).data,
                   getRows(tensor) == 1 ? "0" : "row",
                   getColumns(tensor).str());
  }

  DenseMap<Value, Place> places;
  std::string weights;
  std::string scratchFloats = "0";
  int stepCount = 0;
  std::string stepNames, rowCases, runCases;
};

LogicalResult Emitter::emit(func::FuncOp region) {
  size_t buffer = 0;
  for (Value input : region.getArguments()) {
    places[input] = {formatv("buffers[{0}]", buffer),
                     formatv("rows[{0}]", buffer)};
    ++buffer;
  }
  DenseMap<Value, size_t> outputs;
  for (Value output : region.front().getTerminator()->getOperands())
    if (output.getDefiningOp() == nullptr ||
        output.getDefiningOp<graph::ConstantOp>() ||
        !outputs.try_emplace(output, buffer++).second)
      return region.emitError("cgen needs an op for each result");

  for (Operation &op : region.front().without_terminator()) {
    auto constant = dyn_cast<graph::ConstantOp>(op);
    if (!constant)
      addStep(&op, outputs);
    else if (failed(addWeight(constant)))
      return failure();
  }
  return success();
}

LogicalResult Emitter::addWeight(graph::ConstantOp constant) {
  SmallVector<char> storage;
  FailureOr<ArrayRef<char>> bytes =
      getWeightBytes(constant.getValue(), storage);
  if (failed(bytes))
    return constant.emitError("the constant has no data");
  places[constant] = {formatv("weights + {0}", weights.size() / sizeof(float)),
                      getRows(constant).str()};
  weights.append(bytes->begin(), bytes->end());
  return success();
}

void Emitter::addStep(Operation *op, const DenseMap<Value, size_t> &outputs) {
  // A symbolic number of rows comes from an input, by way of the operands.
  Value result = op->getResult(0);
  Place place = {"", "1"};
  for (Value operand : op->getOperands())
    if (getRows(operand) == getRows(result))
      place.rows = places.at(operand).rows;
  if (auto output = outputs.find(result); output != outputs.end()) {
    place.data = formatv("buffers[{0}]", output->second);
  } else {
    place.data = "scratch + " + scratchFloats;
    scratchFloats +=
        formatv(" + {0} * {1}LL", place.rows, getColumns(result).str());
  }
  places[result] = place;

  auto matmul = dyn_cast<graph::MatmulOp>(op);
  stepNames += formatv("\"{0}\", ", op->getName().stripDialect());
  rowCases += formatv("  case {0}: return {1};\n", stepCount, place.rows);
  runCases += formatv("  case {0}:\n    out = {1};\n{2}    break;\n", stepCount,
                      getRow(result),
                      matmul ? emitMatmul(matmul) : emitElementwise(op));
  ++stepCount;
}

std::string Emitter::emitMatmul(graph::MatmulOp op) const {
  return formatv(R"(    for (int64_t j = 0; j < {0}; ++j)
      out[j] = 0;
    for (int64_t k = 0; k < {1}; ++k)
      for (int64_t j = 0; j < {0}; ++j)
        out[j] += {2}[k] * ({3})[k * {0} + j];
)",
                 getColumns(op.getRhs()).str(), getColumns(op.getLhs()).str(),
                 getRow(op.getLhs()), places.at(op.getRhs()).data);
}

std::string Emitter::emitElementwise(Operation *op) const {
  std::string loads;
  for (auto [name, operand] : llvm::zip(StringRef("ab"), op->getOperands()))
    loads += formatv("      float {0} = {1}[{2}];\n", name, getRow(operand),
                     getColumns(operand) == 1 ? "0" : "j");
  return formatv(R"(    for (int64_t j = 0; j < {0}; ++j) {{
{1}      out[j] = {2};
    }
)",
                 getColumns(op->getResult(0)).str(), loads, getFormula(op));
}

std::string Emitter::getSource() const {
  return formatv(R"(#include <math.h>
#include <stdint.h>

const char *const stepNames[] = {{{0}0};

int64_t countScratch(const int64_t *rows) {{ return {1}; }

int64_t countRows(int step, const int64_t *rows) {{
  switch (step) {{
{2}  }
  return 0;
}

void runRow(int step, int64_t row, float *const *buffers, const int64_t *rows,
            const float *weights, float *scratch) {{
  float *restrict out;
  switch (step) {{
{3}  }
}
)",
                 stepNames, scratchFloats, rowCases, runCases);
}

//===- From C to a blob ---------------------------------------------------===//

llvm::Expected<std::string> buildSharedObject(StringRef source,
                                              const Target &target) {
  const auto &cc = target.get<std::string>("cc");
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(cc);
  if (!program)
    return makeError("there is no '" + cc +
                     "'; name a C compiler with --target-cgen-cc");

  SmallString<128> folder;
  if (std::error_code code =
          llvm::sys::fs::createUniqueDirectory("cgen", folder))
    return llvm::errorCodeToError(code);
  llvm::scope_exit cleanUp([&] {
    llvm::consumeError(
        llvm::errorCodeToError(llvm::sys::fs::remove_directories(folder)));
  });
  std::string input = (folder + "/engine.c").str();
  std::string output = (folder + "/engine.so").str();
  if (llvm::Error error = llvm::writeToOutput(input, [&](raw_ostream &file) {
        file << source;
        return llvm::Error::success();
      }))
    return error;

  SmallVector<StringRef> words = {*program, "-shared", "-fPIC", input,
                                  "-lm",    "-o",      output};
  llvm::append_range(words, target.get<StringList>("cflags"));
  if (llvm::sys::ExecuteAndWait(*program, words) != 0)
    return makeError("'" + cc + "' failed");
  auto file = llvm::MemoryBuffer::getFile(output);
  if (!file)
    return llvm::createFileError(output, file.getError());
  return (*file)->getBuffer().str();
}

FailureOr<std::string> compile(func::FuncOp region, const Target &target) {
  Emitter emitter;
  if (failed(emitter.emit(region)))
    return failure();
  if (target.get<bool>("print-source"))
    llvm::errs() << emitter.getSource();
  llvm::Expected<std::string> code =
      buildSharedObject(emitter.getSource(), target);
  if (!code)
    return emitError(region.getLoc())
           << "cgen cannot build an engine: " << toString(code.takeError());

  // A blob is aligned and mapped, so the weights are used where they lie.
  CgenHeader header = {CGEN_FORMAT, code->size(),
                       llvm::alignTo(sizeof(CgenHeader) + code->size(), 64)};
  std::string blob(reinterpret_cast<const char *>(&header), sizeof(header));
  blob += *code;
  blob.resize(header.weightsOffset);
  blob += emitter.getWeights();
  return blob;
}

//===- The declaration ----------------------------------------------------===//

llvm::Error addToRabbet(Registry &registry) {
  return registry.targets.add(
      {.name = "cgen",
       .summary = "Dense layers as C, built by a C compiler",
       .role = TargetRole::Library,
       .options = {{"cc", std::string("cc"), "the C compiler"},
                   {"cflags", StringList{"-O2"}, "its flags"},
                   {"print-source", false, "print each region's C"}},
       .codegen =
           Codegen{.checkSupport = checkSupport,
                   .runtimeModule = {"cgen", "build Rabbet's examples/codegen"},
                   .compile = compile}});
}

} // namespace

RABBET_PLUGIN(addToRabbet)
