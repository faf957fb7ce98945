#include "NodeOrder.h"

#include "Node.h"

using namespace mlir;

namespace rabbet::onnx {

/// The index of the node that defines each name.
using Producers = llvm::StringMap<int>;
static constexpr int givenToGraph = -1;

using Names = SmallVector<StringRef>;

/// The names that `graph` reads, but does not define.
static Names findCaptures(const proto::GraphProto &graph) {
  llvm::StringSet<> known;
  for (const proto::TensorProto &initializer : graph.initializer())
    known.insert(initializer.name());
  for (const proto::ValueInfoProto &input : graph.input())
    known.insert(input.name());
  for (const proto::NodeProto &node : graph.node())
    known.insert(node.output().begin(), node.output().end());
  Names captures;
  auto read = [&](StringRef name) {
    if (!name.empty() && known.insert(name).second)
      captures.push_back(name);
  };
  for (const proto::NodeProto &node : graph.node())
    llvm::for_each(findReads(node), read);
  for (const proto::ValueInfoProto &output : graph.output())
    read(output.name());
  return captures;
}

Names findReads(const proto::NodeProto &node) {
  Names names(node.input().begin(), node.input().end());
  llvm::erase(names, "");
  for (const proto::AttributeProto &attribute : node.attribute())
    if (attribute.has_g())
      names.append(findCaptures(attribute.g()));
  return names;
}

static FailureOr<Producers> findProducers(const proto::GraphProto &graph,
                                          Location location) {
  if (!graph.sparse_initializer().empty())
    return emitError(location)
           << "initializer '" << graph.sparse_initializer(0).values().name()
           << "' is sparse, which is not supported";
  Producers producers;
  for (const proto::TensorProto &initializer : graph.initializer())
    if (!producers.try_emplace(initializer.name(), givenToGraph).second)
      return emitError(location) << "the model has two initializers named '"
                                 << initializer.name() << "'";
  llvm::StringSet<> inputs;
  for (const proto::ValueInfoProto &input : graph.input()) {
    if (!inputs.insert(input.name()).second)
      return emitError(location)
             << "the model has two inputs named '" << input.name() << "'";
    producers[input.name()] = givenToGraph;
  }
  for (auto [index, node] : llvm::enumerate(graph.node()))
    for (const std::string &name : node.output())
      if (!name.empty() && !producers.try_emplace(name, index).second)
        return emitError(getLocation(node, location.getContext()))
               << "its output '" << name << "' is defined twice in the graph";
  return producers;
}

/// Depth first, without recursion: a graph may be one long chain.
static FailureOr<std::vector<int>> sortNodes(const proto::GraphProto &graph,
                                             const Producers &producers,
                                             ArrayRef<Names> reads,
                                             MLIRContext *context) {
  enum class State { New, Open, Done };
  std::vector<State> states(graph.node_size(), State::New);
  std::vector<int> order;
  for (int root = 0; root < graph.node_size(); ++root) {
    if (states[root] == State::Done)
      continue;
    SmallVector<std::pair<int, int>> stack = {{root, 0}};
    while (!stack.empty()) {
      auto [index, position] = stack.back();
      ++stack.back().second;
      const proto::NodeProto &node = graph.node(index);
      states[index] = State::Open;
      if (position == std::ssize(reads[index])) {
        states[index] = State::Done;
        order.push_back(index);
        stack.pop_back();
        continue;
      }
      StringRef name = reads[index][position];
      if (!producers.contains(name))
        return emitError(getLocation(node, context))
               << "its input '" << name
               << "' is not defined by any node, input or initializer";
      int producer = producers.at(name);
      if (producer == givenToGraph || states[producer] == State::Done)
        continue;
      if (states[producer] == State::Open)
        return emitError(getLocation(node, context))
               << "the graph has a cycle: its input '" << name
               << "' depends on its own output";
      stack.push_back({producer, 0});
    }
  }
  return order;
}

FailureOr<NodeOrder> orderNodes(proto::GraphProto &graph, Location location,
                                Nested nested) {
  FailureOr<Producers> producers = findProducers(graph, location);
  if (failed(producers))
    return failure();
  if (nested == Nested::Yes)
    for (StringRef name : findCaptures(graph))
      (*producers)[name] = givenToGraph;
  std::vector<Names> reads;
  for (const proto::NodeProto &node : graph.node())
    reads.push_back(findReads(node));
  FailureOr<std::vector<int>> sorted =
      sortNodes(graph, *producers, reads, location.getContext());
  if (failed(sorted))
    return failure();

  NodeOrder order;
  if (graph.output().empty())
    return emitError(location) << "the model has no outputs";
  for (const proto::ValueInfoProto &output : graph.output()) {
    if (output.name().empty() || !producers->contains(output.name()))
      return emitError(location)
             << "output '" << output.name()
             << "' is not defined by any node, input or initializer";
    order.neededNames.insert(output.name());
  }
  for (int index : llvm::reverse(*sorted)) {
    proto::NodeProto *node = graph.mutable_node(index);
    if (llvm::none_of(node->output(), [&](const std::string &name) {
          return order.neededNames.contains(name);
        }))
      continue;
    order.nodes.push_back(node);
    order.neededNames.insert_range(reads[index]);
  }
  std::ranges::reverse(order.nodes);
  return order;
}

} // namespace rabbet::onnx
