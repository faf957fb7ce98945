// rabbet-opt: mlir-opt, with the pipelines, contexts and plugins of `rabbet
// compile`.

#include "Console.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "rabbet/Compiler/Pipelines.h"
#include "rabbet/Compiler/Settings.h"
#include "rabbet/Compiler/Tools.h"
#include "rabbet/Pass/PassRunner.h"
#include "rabbet/Support/Errors.h"
#include "llvm/Support/InitLLVM.h"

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

static Error runPasses(std::unique_ptr<llvm::MemoryBuffer> input,
                       raw_ostream &output, Registry &registry,
                       const Pipeline &pipeline, const PassContext &context) {
  Error errors = Error::success();
  auto onError = [&](Error error) {
    errors = joinErrors(std::move(errors), std::move(error));
  };
  auto config = MlirOptMainConfig::createFromCLOptions();
  config.setPassPipelineSetupFn([&](PassManager &manager) {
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
