// rabbet-opt: mlir-opt, with the pipelines, contexts and plugins of `rabbet
// compile`.

#include "Console.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "rabbet/Base/Text.h"
#include "rabbet/Compiler/Settings.h"
#include "rabbet/Compiler/Tools.h"
#include "rabbet/Pass/PassRunner.h"
#include "rabbet/Pipeline/Pipelines.h"
#include "rabbet/Support/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace rabbet::cli {

/// MLIR drops locations unless asked, and they are the nodes' names.
static void keepLocationsOf(const llvm::MemoryBuffer &input) {
  llvm::cl::Option *option =
      llvm::cl::getRegisteredOptions().lookup("mlir-print-debuginfo");
  if (option->getNumOccurrences() == 0 &&
      (isBytecode(input) || input.getBuffer().contains("loc(\"")))
    option->addOccurrence(0, option->ArgStr, "true");
}

/// MLIR prints a message as it is, and it may quote names from the model.
static void escapeDiagnostics(MLIRContext &context) {
  auto storage = std::make_shared<llvm::BumpPtrAllocator>();
  context.getDiagEngine().registerHandler([storage](Diagnostic &diagnostic) {
    for (DiagnosticArgument &argument : diagnostic.getArguments())
      if (argument.getKind() ==
          DiagnosticArgument::DiagnosticArgumentKind::String)
        argument = DiagnosticArgument(llvm::StringSaver(*storage).save(
            runtime::escapeMessage(argument.getAsString())));
    // The handler that prints comes next.
    return failure();
  });
}

/// MLIR writes the IR of each pass into a tree of folders that are named after
/// ops.
static void addPrintedTree(StringRef folder, runtime::FileUses &uses) {
  std::error_code failure;
  for (llvm::sys::fs::recursive_directory_iterator entry(folder, failure), end;
       !failure && entry != end; entry.increment(failure)) {
    if (entry.level() > 0)
      uses.writes.push_back(
          {"--mlir-print-ir-tree-dir", "the printed IR", entry->path()});
    else if (!llvm::sys::path::filename(entry->path())
                  .starts_with("builtin_module"))
      entry.no_push();
  }
}

/// The files that MLIR's own flags name.
static runtime::FileUses listMlirFiles(ArrayRef<std::string> words) {
  constexpr StringRef reading[] = {"irdl-file", "load-dialect-plugin",
                                   "load-pass-plugin"};
  constexpr StringRef writing[] = {
      "info-output-file",         "log-actions-to",
      "mlir-generate-reproducer", "mlir-pass-pipeline-crash-reproducer",
      "profile-actions-to",       "remarks-output-file"};
  runtime::FileUses uses;
  for (auto [index, word] : llvm::enumerate(words)) {
    if (!word.starts_with('-'))
      continue;
    auto [name, path] = StringRef(word).ltrim('-').split('=');
    if (!StringRef(word).contains('=') && index + 1 < words.size())
      path = words[index + 1];
    std::string flag = "--" + name.str(), what = "the file of " + flag;
    if (llvm::is_contained(reading, name))
      uses.reads.push_back({what, path.str()});
    else if (llvm::is_contained(writing, name) && path != "-")
      uses.writes.push_back({flag, what, path.str()});
    else if (name == "mlir-print-ir-tree-dir")
      addPrintedTree(path, uses);
  }
  return uses;
}

static Error runPasses(std::unique_ptr<llvm::MemoryBuffer> input,
                       raw_ostream &output, Registry &registry,
                       const Pipeline &pipeline, const PassContext &context) {
  Error errors = Error::success();
  auto onError = [&](Error error) {
    errors = joinErrors(std::move(errors), std::move(error));
  };
  auto config = MlirOptMainConfig::createFromCLOptions();
  config.setPassPipelineSetupFn([&](PassManager &manager) {
    escapeDiagnostics(*manager.getContext());
    Error error = configurePassManager(manager, pipeline, registry.passes,
                                       context, onError);
    bool configured = !error;
    onError(std::move(error));
    return success(configured);
  });
  if (failed(MlirOptMain(output, std::move(input), registry.dialects, config)))
    onError(llvm::make_error<ReportedError>());
  return errors;
}

static Error runOpt(const char *program, ArrayRef<std::string> arguments) {
  // MLIR's flags must exist before ours are parsed, to tell them from mistakes.
  std::shared_ptr<Registry> builtIn = Registry::create();
  std::string header = registerCLIOptions("rabbet-opt", builtIn->dialects);
  // Standard output is for the IR.
  Expected<Settings> settings =
      parseSettings(Tool::Opt, arguments, printMessage);
  if (!settings)
    return settings.takeError();
  if (!settings->help.empty()) {
    printResult(settings->help);
    return Error::success();
  }
  Registry &registry = *settings->registry;
  registry.passes.addToMlirRegistry();

  const PassContext &context = settings->compile.context;
  Expected<Pipeline> pipeline = selectUserPipeline(
      registry, settings->compile.passPipeline.value_or(""), context);
  if (!pipeline)
    return pipeline.takeError();
  if (settings->printPipeline) {
    printResult(printPipeline(*pipeline) + "\n");
    return Error::success();
  }

  std::vector<char *> argv = {const_cast<char *>(program)};
  for (std::string &word : settings->operands)
    argv.push_back(word.data());
  std::string inputPath =
      parseCLIOptions(static_cast<int>(argv.size()), argv.data(), header).first;
  if (settings->output == "-")
    settings->output.clear();
  if (Error error = checkFileUses(*settings, inputPath,
                                  listMlirFiles(settings->operands)))
    return error;
  Expected<std::unique_ptr<llvm::MemoryBuffer>> input = readIRFile(inputPath);
  if (!input)
    return input.takeError();
  keepLocationsOf(**input);

  // It replaces the file only on success.
  std::string outputPath = settings->output.empty() ? "-" : settings->output;
  return llvm::writeToOutput(outputPath, [&](raw_ostream &output) {
    return PassContext().within(context, [&](const PassContext &entered) {
      return runPasses(std::move(*input), output, registry, *pipeline, entered);
    });
  });
}

} // namespace rabbet::cli

int rabbet::optMain(int argc, char **argv) {
  llvm::InitLLVM stackTraces(argc, argv);
  Error error =
      cli::runOpt(argv[0], std::vector<std::string>(argv + 1, argv + argc));
  return cli::getExitStatus(std::move(error), "rabbet-opt");
}
