#include "GraphImporter.h"

#include "OpTable.h"
#include "SizeRules.h"
#include "rabbet/Support/Cancellation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::optional<int64_t> findOpset(const proto::ModelProto &model,
                                 StringRef domain) {
  for (const proto::OperatorSetIdProto &opset : model.opset_import())
    if (opset.domain() == domain ||
        (isDefaultDomain(domain) && isDefaultDomain(opset.domain())))
      return opset.version();
  return std::nullopt;
}

/// An op of another domain has that in front of its name.
static std::string getQualifiedOp(const proto::NodeProto &node) {
  return (isDefaultDomain(node.domain()) ? "" : node.domain() + ".") +
         node.op_type();
}

LogicalResult checkSupport(const proto::ModelProto &model,
                           ArrayRef<proto::NodeProto *> nodes,
                           Location location) {
  std::map<std::string, SmallVector<StringRef>> unsupported;
  for (const proto::NodeProto *node : nodes) {
    std::string op = getQualifiedOp(*node);
    if (findOpImporter(op))
      continue;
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

ModelImporter::ModelImporter(const proto::ModelProto &model, int64_t opset,
                             const TensorReader &tensors, OpBuilder &builder)
    : model(model), opset(opset), builder(builder),
      symbols(builder, hasLayers(model.graph())), tensors(tensors),
      errorFilter(builder.getContext(), [this](Diagnostic &diagnostic) {
        bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
        return success(isError && std::exchange(hasFailed, true));
      }) {}

ElementsAttr ModelImporter::read(proto::TensorProto &tensor,
                                 EmitError emitError,
                                 const NarrowType *narrow) {
  auto [entry, isNew] = tensorsRead.try_emplace(&tensor);
  if (isNew)
    entry->second =
        narrow ? takeNarrow(builder, tensors, tensor, *narrow, emitError)
               : tensors.take(tensor, emitError);
  return entry->second;
}

GraphImporter::GraphImporter(ModelImporter &shared, proto::GraphProto &graph,
                             const GraphImporter *outer)
    : shared(shared), graph(graph), outer(outer) {
  for (proto::TensorProto &initializer : *graph.mutable_initializer())
    initializers[initializer.name()] = &initializer;
}

NamedValue GraphImporter::lookUp(StringRef name) {
  for (const GraphImporter *scope = this; scope; scope = scope->outer) {
    if (auto known = scope->values.find(name); known != scope->values.end())
      return known->second;
    proto::TensorProto *initializer = scope->initializers.lookup(name);
    if (!initializer)
      continue;
    // The constant stands in this graph's block, so only this graph keeps it.
    Emitter emit(shared.builder, shared.builder.getUnknownLoc());
    auto emitError = [&] {
      return emit.error() << "initializer '" << name << "': ";
    };
    const NarrowType *narrow = findNarrowType(initializer->data_type());
    Value tensor = emit.constant(shared.read(*initializer, emitError, narrow));
    define(name, narrow ? markNarrow(tensor, *narrow) : tensor);
    return values.at(name);
  }
  llvm_unreachable("orderNodes refuses a name that nothing defines");
}

/// Sizes that a node has worked out from data can be long expressions, which
/// each later node would make longer.
static Value abbreviateSizes(Node &node, Emitter &emit, Value output) {
  Shape given;
  for (Value input : node.getInputs())
    if (input)
      given.append(getShape(input));
  Shape shape = getShape(output);
  for (Size &size : shape)
    if (!llvm::is_contained(given, size))
      size = node.abbreviate(size);
  return emit.reshape(output, shape);
}

LogicalResult GraphImporter::importNode(proto::NodeProto &source,
                                        const llvm::StringSet<> &neededNames) {
  SmallVector<NamedValue> inputs;
  for (const std::string &name : source.input()) {
    inputs.push_back(name.empty() ? NamedValue() : lookUp(name));
    if (shared.sawError())
      return failure();
  }

  Location location = getLocation(source, shared.builder.getContext());
  Node node(source, *this, location, inputs, neededNames);
  Emitter emit(shared.builder, location, &shared.symbols);
  std::string opType = getQualifiedOp(source);
  for (auto [index, input] : llvm::enumerate(node.getInputs()))
    if (const NarrowType *narrow = getNarrowType(input);
        narrow && !takesNarrowTypes(opType))
      return emit.error() << node.quoteInput(index) << " is " << narrow->name
                          << ", which only quantisation ops can read";
  if (failed(findOpImporter(opType)->run(node, emit)) || shared.sawError())
    return failure();

  for (auto [index, name] : llvm::enumerate(source.output())) {
    if (!neededNames.contains(name))
      continue;
    NamedValue output = node.getNamedOutput(index);
    if (!output.tensor && !output.sequence)
      return emit.error() << "its output " << index << " ('" << name
                          << "') is not supported";
    if (output.tensor && node.hasReadData())
      output.tensor = abbreviateSizes(node, emit, output.tensor);
    if (output.tensor && !getNarrowType(output.tensor))
      output.tensor = shared.symbols.fold(location, output.tensor);
    values[name] = std::move(output);
  }
  return failure(shared.sawError());
}

std::optional<SmallVector<Value>>
GraphImporter::importNodes(const NodeOrder &order) {
  for (proto::NodeProto *node : order.nodes)
    if (failed(checkNotCancelled(shared.builder.getUnknownLoc())) ||
        failed(importNode(*node, order.neededNames)))
      return std::nullopt;
  SmallVector<Value> outputs;
  for (const proto::ValueInfoProto &output : graph.output()) {
    NamedValue value = lookUp(output.name());
    if (value.sequence)
      emitError(shared.builder.getUnknownLoc())
          << "output '" << output.name()
          << "' is a sequence, but a graph can give only tensors";
    const NarrowType *narrow = getNarrowType(value.tensor);
    if (narrow)
      emitError(shared.builder.getUnknownLoc())
          << "output '" << output.name() << "': the element type "
          << narrow->name << " is not supported, unless it is dequantised";
    if (!value.tensor || narrow)
      return std::nullopt;
    outputs.push_back(value.tensor);
  }
  return outputs;
}

std::optional<SmallVector<Value>>
GraphImporter::importSubgraph(proto::GraphProto &subgraph, ValueRange inputs,
                              Location location) const {
  if (llvm::is_contained(inputs, Value()))
    return std::nullopt;
  if (std::ssize(inputs) != subgraph.input_size()) {
    emitError(location) << "its graph '" << subgraph.name() << "' must have "
                        << inputs.size() << " inputs, not "
                        << subgraph.input_size();
    return std::nullopt;
  }
  FailureOr<NodeOrder> order = orderNodes(subgraph, location, Nested::Yes);
  if (failed(order) ||
      failed(checkSupport(shared.model, order->nodes, location)))
    return std::nullopt;
  GraphImporter inner(shared, subgraph, this);
  for (auto [declared, input] : llvm::zip(subgraph.input(), inputs))
    inner.define(declared.name(), input);
  return inner.importNodes(*order);
}

} // namespace rabbet::onnx
