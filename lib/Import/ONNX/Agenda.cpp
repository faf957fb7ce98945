#include "Agenda.h"

using namespace mlir;

namespace rabbet::onnx {

/// Each costs a pass over the graph.
static constexpr size_t maxPostponed = 256;

Agenda::Agenda(const proto::GraphProto &graph, const NodeOrder &order)
    : neededNames(order.neededNames), nodes(order.nodes) {
  for (const proto::ValueInfoProto &output : graph.output())
    outputs.insert(output.name());
}

bool Agenda::postpone(size_t position) {
  proto::NodeProto *first = nodes[position];
  if (postponed.size() == maxPostponed || !postponed.insert(first).second)
    return false;
  std::vector<proto::NodeProto *> others, dependents;
  llvm::StringSet<> results;
  for (proto::NodeProto *node : ArrayRef(nodes).drop_front(position)) {
    bool depends =
        node == first || llvm::any_of(findReads(*node), [&](StringRef name) {
          return results.contains(name);
        });
    (depends ? dependents : others).push_back(node);
    if (depends)
      results.insert_range(node->output());
  }
  nodes.resize(position);
  llvm::append_range(nodes, others);
  llvm::append_range(nodes, dependents);

  lastReaders.clear();
  for (size_t reader = position; reader < nodes.size(); ++reader)
    for (StringRef name : findReads(*nodes[reader]))
      lastReaders[name] = reader;
  return !others.empty();
}

bool Agenda::isReadFrom(size_t position, StringRef name) const {
  auto last = lastReaders.find(name);
  return last != lastReaders.end() && last->second >= position;
}

} // namespace rabbet::onnx
