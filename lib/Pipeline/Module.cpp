#include "rabbet/Pipeline/Module.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "rabbet/Base/Abi.h"
#include "rabbet/Import/ONNX/Import.h"
#include "rabbet/Npz/Npz.h"
#include "rabbet/Pass/CompletedSteps.h"
#include "rabbet/Pass/IRVersion.h"
#include "rabbet/Pass/PassRunner.h"
#include "rabbet/Runtime/Artifact.h"
#include "rabbet/Support/Cancellation.h"
#include "rabbet/Support/ElementTypes.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/NodeLocation.h"
#include "rabbet/Support/Weights.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace rabbet {

static std::string describe(const Diagnostic &diagnostic) {
  Location location = diagnostic.getLocation();
  std::string place = describeNode(location);
  auto file = location->findInstanceOf<FileLineColLoc>();
  if (place.empty() && file) {
    place = file.getFilename().str();
    if (file.getLine() > 0)
      place += llvm::formatv(":{0}:{1}", file.getLine(), file.getColumn());
  }
  std::string text =
      place.empty() ? diagnostic.str() : place + ": " + diagnostic.str();
  for (const Diagnostic &note : diagnostic.getNotes())
    text += "\nnote: " + describe(note);
  return text;
}

struct Module::State {
  State(std::shared_ptr<const Registry> registry,
        std::function<void(StringRef)> warn)
      : registry(std::move(registry)), warn(std::move(warn)),
        context(this->registry->dialects) {
    context.printOpOnDiagnostic(false);
    setCancellationCheck(context,
                         [this] { return this->registry->isCancelled(); });
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      std::string text = describe(diagnostic);
      if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
        if (this->warn)
          this->warn(text);
      } else if (!llvm::is_contained(errors, text)) {
        errors.push_back(text);
      }
    });
  }

  std::shared_ptr<const Registry> registry;
  std::function<void(StringRef)> warn;
  std::vector<std::string> errors;
  MLIRContext context;
  OwningOpRef<ModuleOp> op;
};

Module::Module(std::shared_ptr<const Registry> registry,
               const LoadOptions &options)
    : state(std::make_unique<State>(std::move(registry), options.warn)) {}
Module::Module(Module &&) noexcept = default;
Module &Module::operator=(Module &&) noexcept = default;
Module::~Module() = default;

ModuleOp Module::getOp() const { return *state->op; }
const Registry &Module::getRegistry() const { return *state->registry; }
std::shared_ptr<const Registry> Module::shareRegistry() const {
  return state->registry;
}

Error Module::takeErrors() {
  if (state->errors.empty())
    return makeError(
        "a pass failed without saying why; --print-pass-times lists it last");
  Error all = Error::success();
  for (const std::string &text : std::exchange(state->errors, {}))
    all = joinErrors(std::move(all), makeError(text));
  return all;
}

static bool hasIRSuffix(StringRef path) {
  return path.ends_with(".mlir") || path.ends_with(".mlirbc");
}

static bool looksLikeIR(StringRef bytes) {
  StringRef text = bytes.ltrim();
  return isBytecode({bytes, ""}) ||
         llvm::any_of(ArrayRef<StringRef>{"module", "func.func", "\"builtin.",
                                          "//", "#", "!"},
                      [&](StringRef start) { return text.starts_with(start); });
}

bool Module::isIRFile(StringRef path) {
  if (hasIRSuffix(path))
    return true;
  if (!llvm::sys::fs::is_regular_file(path))
    return false;
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  return file && looksLikeIR((*file)->getBuffer());
}

Error Module::readIR(std::unique_ptr<llvm::MemoryBuffer> buffer,
                     const LoadOptions &options) {
  if (!options.inputShapes.empty() || !options.constantInputs.empty() ||
      !options.constantInputsFile.empty())
    return makeError(
        "--input-shapes and --constant-inputs apply to ONNX, not to IR; "
        "give them to `rabbet import`");
  // Weights in bytecode are not copied: they share the ownership of the buffer.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(buffer), SMLoc());
  state->op = parseSourceFile<ModuleOp>(
      sources, ParserConfig(&state->context, /*verifyAfterParse=*/false));
  if (!state->op || failed(upgradeModule(getOp())) || failed(verify(getOp())))
    return takeErrors();
  return Error::success();
}

static Error addConstantInput(const runtime::NamedTensor &input,
                              MLIRContext &context, ImportOptions &options) {
  const runtime::TensorView &tensor = input.tensor;
  auto type = RankedTensorType::get({tensor.sizes.data(), tensor.sizes.size()},
                                    getElementType(tensor.dtype, &context));
  ArrayRef<char> bytes(static_cast<const char *>(tensor.data),
                       type.getNumElements() *
                           runtime::getElementBytes(tensor.dtype));
  ElementsAttr value = getWeightAttr(
      type,
      HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, abi::alignment));
  if (!options.constantInputs.emplace(input.name, value).second)
    return makeError("the constant input '" + StringRef(input.name) +
                     "' is given twice");
  return Error::success();
}

/// Reads the file, if there is a path, so that its external data can be found.
Error Module::readOnnx(StringRef path, StringRef bytes,
                       const LoadOptions &options) {
  std::vector<npz::Array> arrays;
  if (!options.constantInputsFile.empty()) {
    auto read = npz::read(options.constantInputsFile);
    if (!read.ok())
      return makeError(read.status().message);
    arrays = std::move(*read);
  }
  std::vector<runtime::NamedTensor> constants = options.constantInputs;
  for (const npz::Array &array : arrays) {
    if (array.name.empty() && arrays.size() > 1)
      return makeError(
          "'" + options.constantInputsFile +
          "' does not name its arrays; use numpy.savez(file, NAME=array)");
    constants.push_back({array.name, array.view()});
  }

  MLIRContext &context = state->context;
  ImportOptions import{options.inputShapes, {}};
  for (const runtime::NamedTensor &constant : constants)
    if (Error error = addConstantInput(constant, context, import))
      return error;
  state->op = path.empty() ? importOnnxBytes(bytes, context, import)
                           : importOnnxFile(path, context, import);
  if (!state->op)
    return takeErrors();
  setCurrentVersion(getOp());
  startRecordingSteps(getOp());
  return Error::success();
}

Expected<Module> Module::load(std::shared_ptr<const Registry> registry,
                              StringRef path, const LoadOptions &options) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readIRFile(path);
  if (!file)
    return file.takeError();
  StringRef bytes = (*file)->getBuffer();
  if (runtime::looksLikeArtifact({bytes.data(), bytes.size()}))
    return makeError("'" + path + "' is compiled already; give the ONNX model");

  bool isIR = hasIRSuffix(path) || looksLikeIR(bytes);
  // A pipe cannot be read again.
  bool reopens = !isIR && llvm::sys::fs::is_regular_file(path);
  if (reopens)
    file->reset();
  Module module(std::move(registry), options);
  if (Error error = isIR      ? module.readIR(std::move(*file), options)
                    : reopens ? module.readOnnx(path, {}, options)
                              : module.readOnnx({}, bytes, options))
    return error;
  return module;
}

Expected<Module> Module::parse(std::shared_ptr<const Registry> registry,
                               StringRef bytes, const LoadOptions &options) {
  Module module(std::move(registry), options);
  if (!looksLikeIR(bytes)) {
    if (Error error = module.readOnnx({}, bytes, options))
      return error;
    return module;
  }
  Expected<std::unique_ptr<llvm::MemoryBuffer>> buffer =
      copyIR(bytes, "<memory>");
  if (!buffer)
    return buffer.takeError();
  if (Error error = module.readIR(std::move(*buffer), options))
    return error;
  return module;
}

Expected<Module> Module::clone(std::shared_ptr<const Registry> registry) const {
  // Passes free the weights that they have used up, so none may be shared.
  return parse(registry ? registry : state->registry, print(IRFormat::Bytecode),
               {.warn = state->warn});
}

Error Module::checkWeights() const {
  AttrTypeWalker walker;
  walker.addWalk([](DenseResourceElementsAttr weight) {
    SmallVector<char> unused;
    return failed(getWeightBytes(weight, unused)) ? WalkResult::interrupt()
                                                  : WalkResult::advance();
  });
  WalkResult result = getOp()->walk(
      [&](Operation *op) { return walker.walk(op->getAttrDictionary()); });
  if (!result.wasInterrupted())
    return Error::success();
  return makeError(
      "the IR's weights were elided or cut short, so it cannot be compiled; "
      "use what `rabbet import` or `rabbet-opt` writes without --mlir-elide-*");
}

std::string Module::print(IRFormat format) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  printIR(getOp(), os, format);
  return text;
}

Error Module::run(const Pipeline &pipeline, const PassContext &context) {
  Error fromInstruments = Error::success();
  auto onError = [&](Error error) {
    fromInstruments = joinErrors(std::move(fromInstruments), std::move(error));
  };
  auto manager = PassManager::on<ModuleOp>(&state->context);
  if (Error error = configurePassManager(
          manager, pipeline, getRegistry().passes, context, onError))
    return joinErrors(std::move(fromInstruments), std::move(error));
  bool passed = succeeded(manager.run(getOp()));
  if (fromInstruments && state->errors.empty())
    return fromInstruments;
  if (passed && state->errors.empty())
    return Error::success();
  return joinErrors(std::move(fromInstruments), takeErrors());
}

} // namespace rabbet
