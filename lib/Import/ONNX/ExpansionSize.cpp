#include "ExpansionSize.h"

#include "rabbet/Import/ONNX/ModelScan.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace llvm;

namespace rabbet::onnx {
namespace {

/// Of some nodes once their calls are expanded. The attributes that they refer
/// to may be graphs or weights, whose size only the caller knows.
struct Cost : ExpansionSize {
  /// How many copies are made of each attribute of the function around.
  StringMap<uint64_t> copies;

  void addSize(const ExpansionSize &other, uint64_t times) {
    nodes = SaturatingMultiplyAdd(other.nodes, times, nodes);
    bytes = SaturatingMultiplyAdd(other.bytes, times, bytes);
  }

  void add(const Cost &other, uint64_t times) {
    addSize(other, times);
    for (const auto &[name, count] : other.copies)
      copies[name] = SaturatingMultiplyAdd(count, times, copies[name]);
  }
};

/// Visits each function once, however often it is called.
class Counter {
public:
  explicit Counter(CalleeFinder findCallee) : findCallee(findCallee) {}

  Cost
  measure(const google::protobuf::RepeatedPtrField<proto::NodeProto> &nodes) {
    Cost cost;
    SaveAndRestore deeper(depth, depth + 1);
    if (depth <= 2 * maxNesting)
      for (const proto::NodeProto &node : nodes)
        add(node, cost);
    return cost;
  }

private:
  struct Callee {
    Cost body;
    /// Of all copies of each default that the body uses.
    StringMap<ExpansionSize> defaults;
  };

  Cost measure(const proto::AttributeProto &attribute) {
    Cost cost = measure(attribute.g().node());
    Cost own;
    if (!attribute.ref_attr_name().empty())
      own.copies[attribute.ref_attr_name()] = 1;
    else if (!attribute.has_g())
      own.bytes = attribute.ByteSizeLong();
    for (const proto::TensorProto &initializer : attribute.g().initializer())
      own.bytes += initializer.ByteSizeLong();
    cost.add(own, 1);
    return cost;
  }

  /// A function that is still being measured counts as empty.
  const Callee &measure(const proto::FunctionProto &function) {
    auto [entry, isNew] = callees.try_emplace(&function);
    if (!isNew)
      return entry->second;
    Callee callee{measure(function.node()), {}};
    for (const proto::AttributeProto &fallback : function.attribute_proto()) {
      if (uint64_t times = callee.body.copies.lookup(fallback.name())) {
        Cost all;
        all.addSize(measure(fallback), times);
        callee.defaults[fallback.name()] = {all.nodes, all.bytes};
      }
    }
    return entry->second = std::move(callee);
  }

  void add(const proto::NodeProto &node, Cost &cost) {
    ExpansionSize own{1, node.name().size() + node.op_type().size()};
    for (const auto *names : {&node.input(), &node.output()})
      for (const std::string &name : *names)
        own.bytes += name.size();
    cost.addSize(own, 1);

    const proto::FunctionProto *function = findCallee(node);
    const Callee &callee = function ? measure(*function) : none;
    cost.addSize(callee.body, 1);
    StringMap<ExpansionSize> defaults = callee.defaults;
    for (const proto::AttributeProto &attribute : node.attribute()) {
      uint64_t copies = callee.body.copies.lookup(attribute.name());
      cost.add(measure(attribute), SaturatingAdd(copies, uint64_t{1}));
      defaults.erase(attribute.name());
    }
    for (const auto &[name, size] : defaults)
      cost.addSize(size, 1);
  }

  CalleeFinder findCallee;
  std::map<const proto::FunctionProto *, Callee> callees;
  const Callee none = {};
  size_t depth = 0;
};

} // namespace

ExpansionSize measureExpansion(const proto::GraphProto &graph,
                               CalleeFinder findCallee) {
  auto findNothing = [](const proto::NodeProto &) { return nullptr; };
  Cost before = Counter(findNothing).measure(graph.node());
  Cost after = Counter(findCallee).measure(graph.node());
  return {after.nodes - before.nodes, after.bytes - before.bytes};
}

} // namespace rabbet::onnx
