#include "Builds.h"

#include "../InProcess.h"
#include "Measures.h"
#include "rabbet/Dialect/Graph/Transforms/Precision.h"
#include "rabbet/Npz/Fit.h"
#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace rabbet::precision {

Expected<Sample> Sample::read(const std::string &path) {
  auto arrays = npz::read(path);
  if (!arrays.ok())
    return makeError(arrays.status().message);
  return Sample{path, std::move(*arrays)};
}

static bool isSample(const std::string &path) {
  // macOS leaves a "._" file beside each one that it copies.
  return !sys::path::filename(path).starts_with("._") &&
         (is_contained({".npz", ".npy", ".pb"}, sys::path::extension(path)) ||
          npz::isTestDataFolder(path));
}

Expected<StringList> listSamples(const std::string &path) {
  if (!sys::fs::exists(path))
    return makeError("there is no file or folder '" + path +
                     "'; give an .npz file of inputs, or a folder of them");
  if (!sys::fs::is_directory(path) || npz::isTestDataFolder(path))
    return StringList{path};
  StringList paths;
  std::error_code failure;
  for (sys::fs::directory_iterator entry(path, failure), end;
       !failure && entry != end; entry.increment(failure))
    if (isSample(entry->path()))
      paths.push_back(entry->path());
  if (failure)
    return makeError("cannot read '" + path + "': " + failure.message());
  if (paths.empty())
    return makeError("the folder '" + path +
                     "' has no .npz file; save each sample there with "
                     "numpy.savez(file, NAME=array, ...)");
  sort(paths);
  return paths;
}

Expected<Build> Build::load(const CompiledModel &compiled, TextSink note) {
  Refusal refusal{
      .purpose = "--calibration and `rabbet verify` run the model",
      .advice = "As an estimate, leave the target out and save the choice with "
                "--precision-plan F.json; then compile for the target with "
                "that plan alone"};
  Build build;
  build.note = std::move(note);
  if (Error error = startSession(compiled, {}, refusal).moveInto(build.session))
    return error;
  return build;
}

static std::string describeInputs(ArrayRef<runtime::TensorDescription> inputs) {
  auto describe = [](const runtime::TensorDescription &input) {
    return "'" + input.name + "' (" + std::string(getName(input.dtype)) + " " +
           formatSizes(input) + ")";
  };
  return inputs.empty() ? "nothing"
                        : join(map_to_vector(inputs, describe), ", ");
}

Expected<Tensors> Build::run(Sample &sample,
                             ArrayRef<runtime::NamedTensor> more) {
  auto wanted = ArrayRef(getDescription().inputs).drop_back(more.size());
  auto notes = npz::fitToInputs(sample.arrays, {wanted.data(), wanted.size()},
                                sample.path);
  runtime::Status status = notes.status();
  if (notes.ok()) {
    if (note)
      for_each(*notes, note);
    std::vector<runtime::NamedTensor> inputs;
    for (const npz::Array &array : sample.arrays)
      inputs.push_back({array.name, array.view()});
    append_range(inputs, more);
    // Every build draws the same random numbers for a sample.
    session->setSeed(xxh3_64bits(sys::path::filename(sample.path)));
    status = session->run(inputs);
  }
  if (status.code == runtime::ErrorCode::InvalidArgument)
    return makeError(
        "'" + sample.path + "' does not fit the model: " + status.message +
        ". A file is one sample, and holds " + describeInputs(wanted));
  if (!status.ok())
    return makeError("on '" + sample.path + "': " + status.message);
  Tensors outputs;
  while (outputs.size() < getDescription().outputs.size())
    outputs.push_back(*session->getOutput(outputs.size()));
  return outputs;
}

StringMap<std::string> Build::getLowNodes() const {
  StringMap<std::string> nodes;
  for (const runtime::NodeDescription &node : getDescription().nodes)
    if (getNarrowLimit(node.dtype))
      nodes[node.name] = node.dtype;
  return nodes;
}

Expected<Builder> Builder::create(const Module &module,
                                  const CompileOptions &options,
                                  const PassContext &outer) {
  for (mlir::Operation &function : module.getOp())
    if (function.hasAttr(graph::precisionReasonsAttrName))
      return makeError("the IR has been through " + mixedPrecisionPassName +
                       ", so there is no float32 model to compare with; start "
                       "from the model, or from `rabbet import`");
  Builder builder;
  // It owns nothing: the module outlives the builder.
  builder.registry = {std::shared_ptr<void>(), &module.getRegistry()};
  builder.note = [context = module.getOp().getContext(),
                  said = std::make_shared<StringSet<>>()](StringRef text) {
    if (said->insert(text).second)
      emitWarning(mlir::UnknownLoc::get(context)) << text;
  };
  builder.options = options;
  builder.options.precision = {};
  builder.options.dumpCode.clear();
  builder.options.context = outer.nest(options.context);
  builder.options.context.instruments.clear();

  Pipeline plain, asked;
  if (Error error =
          getPipeline(*builder.registry, module.getOp(), {}).moveInto(plain))
    return error;
  if (std::ranges::count(plain, "graph-fuse", &PipelineStep::pass) == 0)
    return makeError("the IR is past the point where its nodes can be "
                     "measured; start from the model, or from `rabbet import`");
  if (Error error =
          getPipeline(*builder.registry, module.getOp(), builder.options)
              .moveInto(asked))
    return error;

  builder.bytecode = module.print(IRFormat::Bytecode);
  auto simplify =
      std::ranges::find(asked, "graph-simplify", &PipelineStep::pass);
  if (simplify == asked.end())
    return builder;
  Expected<Module> copy = Module::parse(builder.registry, builder.bytecode);
  if (!copy)
    return copy.takeError();
  if (Error error = copy->run({*simplify}, {}))
    return error;
  builder.bytecode = copy->print(IRFormat::Bytecode);
  return builder;
}

Expected<Build> Builder::compileCopy(const CompileOptions &chosen, Edit edit) {
  Expected<Module> module = Module::parse(registry, bytecode);
  if (!module)
    return module.takeError();
  if (edit)
    edit(module->getOp());
  ++builds;
  Expected<CompiledModel> model = compile(std::move(*module), chosen);
  if (!model)
    return model.takeError();
  return Build::load(*model, note);
}

Expected<Build> Builder::build(const PrecisionOptions &precision, Edit edit) {
  CompileOptions chosen = options;
  chosen.precision = precision;
  return compileCopy(chosen, edit);
}

Expected<Build> Builder::buildPlain(Edit edit) {
  CompileOptions plain;
  // The IR's own target may ask for it.
  plain.context.disabledPasses = {mixedPrecisionPassName.str()};
  return compileCopy(plain, edit);
}

} // namespace rabbet::precision
