// rabbet._compiler, which is imported only to compile. Python opens extension
// modules with RTLD_LOCAL, so LLVM stays out of the process's global scope.

#include "Contexts.h"
#include "rabbet/Compiler/Compile.h"
#include "rabbet/Compiler/Settings.h"

#include <cassert>

using namespace rabbet;
using namespace rabbet::python;

namespace {

ByteArray toArray(std::string bytes) {
  size_t size = bytes.size();
  return adopt(std::move(bytes), size);
}

/// One use of the compiler: its settings, its contexts and at most one module.
class Request {
public:
  Request(const std::vector<nb::bytes> &flags, const nb::sequence &entered,
          nb::handle inner) {
    std::vector<std::string> words;
    for (const nb::bytes &flag : flags)
      words.push_back(toString(flag));
    settings = call([&] { return parseSettings(Tool::Compile, words, print); });
    // A config file may be shared with `rabbet compile`.
    settings.output.clear();
    warnings = std::move(settings.notes);
    settings.load.warn = [this](llvm::StringRef text) {
      warnings.push_back(text.str());
    };

    for (nb::handle context : entered)
      outer = outer.nest(contexts.convert(context));
    PassContext &context = settings.compile.context;
    context = context.nest(contexts.convert(inner));
  }

  void enter() { contexts.check(settings.compile.context.enter(outer)); }
  void exit() { contexts.check(settings.compile.context.exit(outer)); }

  nb::dict getContext() const {
    return contexts.describe(outer.nest(settings.compile.context));
  }

  nb::object getPipelineText() {
    return decode(printPipeline(call([&] {
      return getPipeline(*settings.registry, nullptr, settings.compile, outer);
    })));
  }

  void load(const nb::bytes &encoded,
            const std::vector<NamedArray> &constants) {
    std::string path = toString(encoded);
    checkFiles(path);
    LoadOptions options = getLoadOptions(constants);
    module =
        call([&] { return Module::load(settings.registry, path, options); });
  }

  void parse(const DenseArray &contents,
             const std::vector<NamedArray> &constants) {
    checkFiles({});
    std::span<const char> bytes = getBytes(contents);
    LoadOptions options = getLoadOptions(constants);
    module = call([&] {
      return Module::parse(settings.registry, {bytes.data(), bytes.size()},
                           options);
    });
  }

  void runPasses(const std::string &text) {
    contexts.check(withoutGil([&] {
      return runPipeline(getModule(), text, settings.compile.context, outer);
    }));
  }

  void lower() {
    contexts.check(withoutGil(
        [&] { return lowerToTIR(getModule(), settings.compile, outer); }));
  }

  std::tuple<ByteArray, nb::dict> compileModule() {
    std::map<std::string, std::string> texts;
    std::string artifact = call([&]() -> llvm::Expected<std::string> {
      llvm::Expected<CompiledModel> model =
          compile(std::move(getModule()), settings.compile, outer);
      module.reset();
      if (!model)
        return model.takeError();
      texts = std::move(model->dumps);
      if (!model->calibrationReport.empty())
        texts["calibration"] = model->calibrationReport;
      return model->serialize();
    });
    nb::dict dumps;
    for (const auto &[format, text] : texts)
      dumps[decode(format)] = decode(text);
    return {toArray(std::move(artifact)), dumps};
  }

  ByteArray getBytecode() { return toArray(render(IRFormat::Bytecode)); }

  nb::object getText(bool weights) {
    return decode(render(weights ? IRFormat::Text : IRFormat::Outline));
  }

  void save(const nb::bytes &encoded) {
    std::string path = toString(encoded);
    contexts.check(withoutGil([&] {
      return writeIRFile(getModule().getOp(), path, getIRFormat(path));
    }));
  }

  /// Ends the request. A traceback may keep it, and should not keep the
  /// weights.
  nb::list finish() {
    withoutGil([&] { module.reset(); });
    nb::list texts;
    for (const std::string &text : warnings)
      texts.append(decodeMessage(text));
    return texts;
  }

private:
  /// Gives the value that `function` returns, or raises its error.
  template <typename Function>
  typename std::invoke_result_t<Function>::value_type call(Function function) {
    return contexts.unwrap(withoutGil(function));
  }

  void checkFiles(const std::string &model) {
    contexts.check(withoutGil([&] {
      return checkFileUses(settings, model, contexts.getFileUses());
    }));
  }

  Module &getModule() {
    assert(module && "a request loads a module before it uses it");
    return *module;
  }

  LoadOptions getLoadOptions(const std::vector<NamedArray> &constants) const {
    LoadOptions options = settings.load;
    for (const NamedArray &constant : constants)
      options.constantInputs.push_back(view(constant));
    return options;
  }

  std::string render(IRFormat format) {
    return withoutGil([&] { return getModule().print(format); });
  }

  TextSink print = printToPython;
  Contexts contexts;
  std::vector<std::string> warnings;
  Settings settings;
  PassContext outer;
  std::optional<Module> module;
};

} // namespace

NB_MODULE(_compiler, module) {
  bindInstruments(module);
  nb::class_<Request>(module, "Request")
      .def(nb::init<const std::vector<nb::bytes> &, const nb::sequence &,
                    nb::handle>())
      .def("enter", &Request::enter)
      .def("exit", &Request::exit)
      .def("get_context", &Request::getContext)
      .def("get_pipeline", &Request::getPipelineText)
      .def("load", &Request::load)
      .def("parse", &Request::parse)
      .def("run_pipeline", &Request::runPasses)
      .def("lower_to_tir", &Request::lower)
      .def("compile", &Request::compileModule)
      .def("get_bytecode", &Request::getBytecode)
      .def("get_text", &Request::getText)
      .def("save", &Request::save)
      .def("finish", &Request::finish);
}
