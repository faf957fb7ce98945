#include "GraphImporter.h"

#include "Fork.h"
#include "OpTable.h"
#include "Opsets.h"
#include "SizeRules.h"
#include "rabbet/Support/Cancellation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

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
    if (std::optional<int64_t> opset =
            findOpset(model.opset_import(), node->domain()))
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
      symbols(builder, hasLayers(model.graph())),
      attempts(builder.getContext()), tensors(tensors) {}

void ModelImporter::ask(const Question &question) {
  if (attempts.isStopped() || failed(attempts.countRetry(question.location)))
    return;
  openQuestion = question;
  attempts.suspend();
}

std::optional<Question> ModelImporter::takeQuestion() {
  if (openQuestion)
    attempts.resume();
  return std::exchange(openQuestion, std::nullopt);
}

ElementsAttr ModelImporter::read(proto::TensorProto &tensor,
                                 EmitError emitError,
                                 const NarrowType *narrow) {
  auto [entry, isNew] = tensorsRead.try_emplace(&tensor);
  if (isNew)
    entry->second =
        narrow ? takeNarrow(builder, tensors, tensor, *narrow, emitError)
               : tensors.take(tensor, emitError);
  if (!entry->second)
    attempts.giveUp();
  return entry->second;
}

GraphImporter::GraphImporter(ModelImporter &shared, proto::GraphProto &graph,
                             const GraphImporter *outer)
    : shared(shared), graph(graph), outer(outer) {
  for (proto::TensorProto &initializer : *graph.mutable_initializer())
    initializers[initializer.name()] = &initializer;
}

GraphImporter::GraphImporter(const GraphImporter &outer, const Answer &answer)
    : shared(outer.shared), graph(outer.graph), outer(&outer), answers{answer} {
}

void GraphImporter::adopt(GraphImporter &form) {
  for (const auto &[name, value] : form.values)
    define(name, value);
  llvm::append_range(answers, form.answers);
}

SmallVector<const Answer *> GraphImporter::getAnswers() const {
  SmallVector<const Answer *> all;
  for (const GraphImporter *scope = this; scope; scope = scope->outer)
    llvm::append_range(all, llvm::make_pointer_range(scope->answers));
  return all;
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
    if (shared.attempts.isStopped())
      return failure();
  }

  Location location = getLocation(source, shared.builder.getContext());
  Node node(source, *this, location, inputs, neededNames);
  Emitter emit(shared.builder, location,
               getBroadcastRule(shared.symbols, location));
  std::string opType = getQualifiedOp(source);
  for (auto [index, input] : llvm::enumerate(node.getInputs()))
    if (const NarrowType *narrow = getNarrowType(input);
        narrow && !takesNarrowTypes(opType))
      return emit.error() << node.quoteInput(index) << " is " << narrow->name
                          << ", which only quantisation ops can read";
  if (failed(findOpImporter(opType)->run(node, emit)) ||
      shared.attempts.isStopped())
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
  return failure(shared.attempts.isStopped());
}

LogicalResult GraphImporter::advance(Agenda &agenda, size_t &position) {
  if (failed(checkNotCancelled(shared.builder.getUnknownLoc()))) {
    shared.attempts.giveUp();
    return failure();
  }
  size_t firstInner = shared.symbols.count();
  if (succeeded(importNode(agenda.getNode(position), agenda.neededNames))) {
    ++position;
    return success();
  }
  std::optional<Question> question = shared.takeQuestion();
  if (!question)
    return failure();
  // The forms of a fork must keep to one order.
  bool isForm = outer && &outer->graph == &graph;
  if (!isForm && agenda.postpone(position))
    return success();
  question->receive(shared.builder, shared.symbols, firstInner);
  return importForms(*this, agenda, position, *question);
}

std::optional<NamedValues> GraphImporter::importNodes(const NodeOrder &order) {
  Agenda agenda(graph, order);
  for (size_t position = 0; position < agenda.size();)
    if (failed(advance(agenda, position)))
      return std::nullopt;
  NamedValues outputs;
  for (const proto::ValueInfoProto &output : graph.output()) {
    NamedValue value = lookUp(output.name());
    const NarrowType *narrow = getNarrowType(value.tensor);
    if (narrow)
      emitError(shared.builder.getUnknownLoc())
          << "output '" << output.name() << "': the element type "
          << narrow->name << " is not supported, unless it is dequantised";
    if (shared.attempts.isStopped())
      return std::nullopt;
    outputs.push_back(value);
  }
  return outputs;
}

std::optional<NamedValues>
GraphImporter::importSubgraph(proto::GraphProto &subgraph,
                              ArrayRef<NamedValue> inputs, Location location,
                              const Answer *answer) const {
  if (shared.attempts.isStopped())
    return std::nullopt;
  if (std::ssize(inputs) != subgraph.input_size()) {
    emitError(location) << "its graph '" << subgraph.name() << "' must have "
                        << inputs.size() << " inputs, not "
                        << subgraph.input_size();
    return std::nullopt;
  }
  FailureOr<NodeOrder> order = orderNodes(subgraph, location, Nested::Yes);
  if (failed(order) ||
      failed(checkSupport(shared.model, order->nodes, location))) {
    shared.attempts.giveUp();
    return std::nullopt;
  }
  GraphImporter inner(shared, subgraph, this);
  if (answer)
    inner.assume(*answer);
  for (auto [declared, input] : llvm::zip(subgraph.input(), inputs))
    inner.define(declared.name(), input);
  return inner.importNodes(*order);
}

std::optional<SmallVector<Value>>
expectTensors(const proto::GraphProto &graph,
              const std::optional<NamedValues> &outputs, Location location) {
  if (!outputs)
    return std::nullopt;
  SmallVector<Value> tensors;
  for (auto [declared, output] : llvm::zip_equal(graph.output(), *outputs)) {
    if (output.sequence) {
      emitError(location)
          << "output '" << declared.name()
          << "' is a sequence, but this graph can give only tensors";
      return std::nullopt;
    }
    tensors.push_back(output.tensor);
  }
  return tensors;
}

} // namespace rabbet::onnx
