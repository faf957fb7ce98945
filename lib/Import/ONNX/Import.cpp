#include "rabbet/Import/ONNX/Import.h"

#include "ModelFile.h"
#include "NodeOrder.h"
#include "OpTable.h"
#include "Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "rabbet/Dialect/Graph/IR/KeptConditions.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

static std::optional<int64_t> findOpset(const proto::ModelProto &model,
                                        StringRef domain) {
  for (const proto::OperatorSetIdProto &opset : model.opset_import())
    if (opset.domain() == domain ||
        (isDefaultDomain(domain) && isDefaultDomain(opset.domain())))
      return opset.version();
  return std::nullopt;
}

/// Reports all unsupported ops in one error.
static LogicalResult checkSupport(const proto::ModelProto &model,
                                  ArrayRef<proto::NodeProto *> nodes,
                                  Location location) {
  std::map<std::string, SmallVector<StringRef>> unsupported;
  for (const proto::NodeProto *node : nodes) {
    bool isStandard = isDefaultDomain(node->domain());
    if (isStandard && findOpImporter(node->op_type()))
      continue;
    std::string op = (isStandard ? "" : node->domain() + ".") + node->op_type();
    if (std::optional<int64_t> opset = findOpset(model, node->domain()))
      op += " (opset " + std::to_string(*opset) + ")";
    unsupported[op].push_back(getName(*node));
  }
  if (unsupported.empty())
    return success();

  constexpr size_t maxNames = 5;
  InFlightDiagnostic error = emitError(location);
  error << "the model uses unsupported ops:";
  for (const auto &[op, names] : unsupported) {
    error << "\n  " << op << (names.size() == 1 ? ": node '" : ": nodes '")
          << llvm::join(ArrayRef(names).take_front(maxNames), "', '") << "'";
    if (names.size() > maxNames)
      error << " and " << names.size() - maxNames << " more";
  }
  return error;
}

static FailureOr<int64_t> getDefaultOpset(const proto::ModelProto &model,
                                          Location location) {
  std::optional<int64_t> opset = findOpset(model, "");
  if (!opset)
    return emitError(location)
           << "the model names no opset for ONNX's own operators";
  if (*opset < oldestOpset || *opset > newestOpset)
    return emitError(location)
           << "the model uses opset " << *opset << ", but only opsets "
           << oldestOpset << " to " << newestOpset
           << " are supported; export it again, or convert it with "
              "onnx.version_converter";
  return *opset;
}

namespace {

/// Lets only the first error through: the rest follow from it. So code that
/// meets an error may go on with a default, and is stopped after its node.
class FirstErrorFilter {
public:
  explicit FirstErrorFilter(MLIRContext *context)
      : handler(context, [this](Diagnostic &diagnostic) {
          bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
          return success(isError && std::exchange(seen, true));
        }) {}

  bool sawError() const { return seen; }

private:
  bool seen = false;
  ScopedDiagnosticHandler handler;
};

/// Builds the ops of one ONNX graph, and knows the value of each name.
class GraphImporter {
public:
  GraphImporter(proto::GraphProto &graph, int64_t opset,
                const TensorReader &tensors, OpBuilder &builder)
      : opset(opset), tensors(tensors), builder(builder),
        errors(builder.getContext()) {
    for (proto::TensorProto &initializer : *graph.mutable_initializer())
      initializers[initializer.name()] = &initializer;
  }

  void define(StringRef name, Value value) { values[name] = value; }

  /// Null after an error.
  Value lookUp(StringRef name);

  LogicalResult importNode(proto::NodeProto &source,
                           const llvm::StringSet<> &neededNames);

private:
  int64_t opset;
  const TensorReader &tensors;
  OpBuilder &builder;
  FirstErrorFilter errors;
  llvm::StringMap<Value> values;
  /// Read on first use, so unused ones cost nothing and cannot fail.
  llvm::StringMap<proto::TensorProto *> initializers;
};

} // namespace

Value GraphImporter::lookUp(StringRef name) {
  Value &value = values[name];
  if (value)
    return value;
  Emitter emit(builder, builder.getUnknownLoc());
  value = emit.constant(tensors.take(*initializers.at(name), [&] {
    return emit.error() << "initializer '" << name << "': ";
  }));
  return value;
}

LogicalResult GraphImporter::importNode(proto::NodeProto &source,
                                        const llvm::StringSet<> &neededNames) {
  SmallVector<Value> inputs;
  for (const std::string &name : source.input()) {
    inputs.push_back(name.empty() ? Value() : lookUp(name));
    if (errors.sawError())
      return failure();
  }

  Location location = getLocation(source, builder.getContext());
  Node node(source, opset, location, inputs, tensors);
  Emitter emit(builder, location);
  if (failed(findOpImporter(source.op_type())->run(node, emit)) ||
      errors.sawError())
    return failure();

  for (auto [index, name] : llvm::enumerate(source.output())) {
    if (!neededNames.contains(name))
      continue;
    if (!node.getOutput(index))
      return emit.error() << "its output " << index << " ('" << name
                          << "') is not supported";
    define(name, foldSizeArithmetic(builder, node.getOutput(index)));
  }
  return success();
}

static void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// Adds `@main`, with an argument for each input that is not a constant.
static func::FuncOp declareMain(OpBuilder &builder, ArrayRef<ModelInput> inputs,
                                GraphImporter &importer) {
  Location location = builder.getUnknownLoc();
  auto main = func::FuncOp::create(builder, location, entryName,
                                   builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());
  SmallVector<DictionaryAttr> names;
  for (const ModelInput &input : inputs) {
    if (input.value) {
      importer.define(input.name,
                      Emitter(builder, location).constant(input.value));
      continue;
    }
    importer.define(input.name, main.front().addArgument(input.type, location));
    names.push_back(builder.getDictionaryAttr(
        builder.getNamedAttr(nameAttrName, builder.getStringAttr(input.name))));
  }
  main.setType(builder.getFunctionType(main.front().getArgumentTypes(), {}));
  main.setAllArgAttrs(names);
  return main;
}

/// Exporters leave their example's sizes on the outputs, which pins overrule;
/// and until opset 22, ONNX's own inference could miscount under `ceil_mode`.
static bool areOutputSizesReliable(const proto::GraphProto &graph,
                                   int64_t opset,
                                   const ImportOptions &options) {
  auto roundsUp = [](const proto::NodeProto &node) {
    return llvm::any_of(node.attribute(), [](const auto &attribute) {
      return attribute.name() == "ceil_mode" && attribute.i() != 0;
    });
  };
  return options.inputShapes.empty() && options.constantInputs.empty() &&
         (opset >= 22 || llvm::none_of(graph.node(), roundsUp));
}

static LogicalResult returnOutputs(OpBuilder &builder, func::FuncOp main,
                                   const proto::GraphProto &graph,
                                   bool checkSizes, GraphImporter &importer) {
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> names;
  for (const proto::ValueInfoProto &output : graph.output()) {
    Value result = importer.lookUp(output.name());
    if (!result ||
        failed(checkOutput(output, cast<RankedTensorType>(result.getType()),
                           checkSizes, main.getLoc())))
      return failure();
    results.push_back(result);
    names.push_back(builder.getDictionaryAttr(builder.getNamedAttr(
        nameAttrName, builder.getStringAttr(output.name()))));
  }
  func::ReturnOp::create(builder, main.getLoc(), results);
  main.setType(builder.getFunctionType(main.getArgumentTypes(),
                                       ValueRange(results).getTypes()));
  main.setAllResultAttrs(names);
  return success();
}

static OwningOpRef<ModuleOp> importModel(proto::ModelProto &model,
                                         StringRef path, MLIRContext &context,
                                         const ImportOptions &options) {
  context.loadDialect<func::FuncDialect, GraphDialect>();
  Location location = UnknownLoc::get(&context);
  proto::GraphProto &graph = *model.mutable_graph();
  FailureOr<NodeOrder> order = orderNodes(graph, location);
  if (failed(order) || failed(checkSupport(model, order->nodes, location)))
    return nullptr;
  FailureOr<int64_t> opset = getDefaultOpset(model, location);
  if (failed(opset))
    return nullptr;
  auto inputs = resolveInputs(graph, options, location);
  if (failed(inputs))
    return nullptr;

  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  noteConstantNames(*module, graph, *inputs);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  TensorReader tensors(&context, path);
  GraphImporter importer(graph, *opset, tensors, builder);
  func::FuncOp main = declareMain(builder, *inputs, importer);
  for (proto::NodeProto *node : order->nodes)
    if (failed(importer.importNode(*node, order->neededNames)))
      return nullptr;
  bool checkSizes = areOutputSizesReliable(graph, *opset, options);
  if (failed(returnOutputs(builder, main, graph, checkSizes, importer)))
    return nullptr;
  keepConditions(main);
  eraseDeadOps(main.front());
  return module;
}

} // namespace rabbet::onnx

OwningOpRef<ModuleOp> rabbet::importOnnxFile(StringRef path,
                                             MLIRContext &context,
                                             const ImportOptions &options) {
  onnx::proto::ModelProto model;
  if (failed(onnx::readModel(path, UnknownLoc::get(&context), model)))
    return nullptr;
  return onnx::importModel(model, path, context, options);
}

OwningOpRef<ModuleOp> rabbet::importOnnxBytes(StringRef bytes,
                                              MLIRContext &context,
                                              const ImportOptions &options) {
  onnx::proto::ModelProto model;
  if (failed(onnx::parseModel(bytes, "the model", UnknownLoc::get(&context),
                              model)))
    return nullptr;
  return onnx::importModel(model, "", context, options);
}
