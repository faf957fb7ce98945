#include "Functions.h"

#include "ExpansionSize.h"
#include "OpTable.h"
#include "Opsets.h"
#include "rabbet/Import/ONNX/ModelScan.h"

using namespace mlir;

namespace rabbet::onnx {

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeProto>;

// Calls within calls multiply, so a small file could ask for any amount.
static constexpr size_t maxCopiedBytes = size_t{1} << 30;

static constexpr StringLiteral opsetKey = "rabbet.opset";

static void forEachGraph(proto::NodeProto &node,
                         function_ref<void(proto::GraphProto &)> visit) {
  for (proto::AttributeProto &attribute : *node.mutable_attribute())
    if (attribute.has_g())
      visit(*attribute.mutable_g());
}

/// The names that `graph` itself defines.
static void forEachDefinition(proto::GraphProto &graph,
                              function_ref<void(std::string &)> visit) {
  for (proto::ValueInfoProto &input : *graph.mutable_input())
    visit(*input.mutable_name());
  for (proto::TensorProto &initializer : *graph.mutable_initializer())
    visit(*initializer.mutable_name());
  for (proto::NodeProto &node : *graph.mutable_node())
    for (std::string &output : *node.mutable_output())
      visit(output);
}

static void addMetadata(proto::NodeProto &node, StringRef key,
                        const Twine &value) {
  proto::StringStringEntryProto &entry = *node.add_metadata_props();
  entry.set_key(key.str());
  entry.set_value(value.str());
}

namespace {

/// The names of all tensors, in any graph.
class Names {
public:
  void reserve(proto::GraphProto &graph) {
    forEachDefinition(graph, [&](std::string &name) { uses[name]; });
    for (proto::NodeProto &node : *graph.mutable_node())
      forEachGraph(node, [&](proto::GraphProto &inner) { reserve(inner); });
  }

  std::string invent(const std::string &wanted) {
    std::string name = wanted;
    while (!uses.try_emplace(name).second)
      name = wanted + "_" + std::to_string(++uses[wanted]);
    return name;
  }

private:
  /// How often each was wanted again.
  llvm::StringMap<size_t> uses;
};

/// One call's copy of a function's nodes.
class Instance {
public:
  Instance(const proto::FunctionProto &function, const proto::NodeProto &call,
           std::optional<int64_t> opset, Names &names)
      : function(function), call(call), opset(opset), names(names) {}

  /// Nothing if they would take more than `bytes`, which they use up.
  std::optional<Nodes> build(size_t &bytes);

private:
  /// What the function's inputs and outputs are called outside it.
  using Bindings = llvm::StringMap<std::string>;

  void rename(std::string &name, const Bindings &bindings);
  void adapt(proto::GraphProto &graph, Bindings bindings);
  void adapt(proto::NodeProto &node, const Bindings &bindings);
  void describe(proto::NodeProto &node);
  void bindAttributes(proto::NodeProto &node);
  bool spend(size_t bytes) {
    spent += bytes;
    return spent <= budget;
  }

  const proto::FunctionProto &function;
  const proto::NodeProto &call;
  std::optional<int64_t> opset;
  Names &names;
  llvm::StringMap<std::string> locals;
  size_t budget = 0, spent = 0;
};

class Expander {
public:
  Expander(proto::ModelProto &model, Location location)
      : model(model), location(location) {}

  LogicalResult run();

private:
  using Key = std::tuple<StringRef, StringRef, StringRef>;
  static Key getKey(StringRef domain, StringRef name, StringRef overload) {
    return {isDefaultDomain(domain) ? "" : domain, name, overload};
  }

  const proto::FunctionProto *findCallee(const proto::NodeProto &node) const {
    return functions.lookup(
        getKey(node.domain(), node.op_type(), node.overload()));
  }

  bool isStandardOp(const proto::FunctionProto &function) const;
  LogicalResult refuseSize() const;
  LogicalResult expand(proto::GraphProto &graph);
  LogicalResult expand(Nodes &nodes, Nodes &expanded);
  LogicalResult expandCall(const proto::NodeProto &call,
                           const proto::FunctionProto &function,
                           Nodes &expanded);
  std::optional<int64_t> importOpsets(const proto::FunctionProto &function);

  proto::ModelProto &model;
  Location location;
  DenseMap<Key, const proto::FunctionProto *> functions;
  Names names;
  SmallVector<const proto::FunctionProto *> callers;
  size_t graphDepth = 0, copiedNodes = 0, bytesLeft = maxCopiedBytes;
};

} // namespace

void Instance::rename(std::string &name, const Bindings &bindings) {
  if (name.empty() || !spend(getName(call).size()))
    return;
  if (auto bound = bindings.find(name); bound != bindings.end()) {
    if (spend(bound->second.size()))
      name = bound->second;
    return;
  }
  std::string &local = locals[name];
  if (local.empty())
    local = names.invent((getName(call) + "/" + name).str());
  name = local;
}

void Instance::adapt(proto::GraphProto &graph, Bindings bindings) {
  forEachDefinition(graph, [&](std::string &name) { bindings.erase(name); });
  for (auto *list : {graph.mutable_input(), graph.mutable_output()})
    for (proto::ValueInfoProto &value : *list)
      rename(*value.mutable_name(), bindings);
  for (proto::TensorProto &initializer : *graph.mutable_initializer())
    rename(*initializer.mutable_name(), bindings);
  graph.clear_value_info();
  for (proto::NodeProto &node : *graph.mutable_node())
    adapt(node, bindings);
}

void Instance::describe(proto::NodeProto &node) {
  if (!spend(2 * getName(call).size()))
    return;
  node.set_name((getName(call) + "/" + getName(node)).str());
  for (const proto::StringStringEntryProto &entry : call.metadata_props())
    if (entry.key() == scopesKey && spend(entry.value().size()))
      addMetadata(node, scopesKey, entry.value());
  addMetadata(node, scopesKey, "['" + getName(call) + "']");
  if (opset)
    addMetadata(node, opsetKey, Twine(*opset));
}

/// A reference to an attribute that is neither given nor has a default goes.
void Instance::bindAttributes(proto::NodeProto &node) {
  google::protobuf::RepeatedPtrField<proto::AttributeProto> bound;
  for (proto::AttributeProto &attribute : *node.mutable_attribute()) {
    if (attribute.ref_attr_name().empty()) {
      bound.Add()->Swap(&attribute);
      continue;
    }
    for (const auto *list : {&call.attribute(), &function.attribute_proto()}) {
      auto given = llvm::find_if(*list, [&](const proto::AttributeProto &one) {
        return one.name() == attribute.ref_attr_name();
      });
      if (given == list->end() || !spend(given->ByteSizeLong()))
        continue;
      proto::AttributeProto &copy = *bound.Add() = *given;
      copy.set_name(attribute.name());
      break;
    }
  }
  node.mutable_attribute()->Swap(&bound);
}

/// Attributes come last: a graph among them has the caller's names already.
void Instance::adapt(proto::NodeProto &node, const Bindings &bindings) {
  describe(node);
  for (auto *list : {node.mutable_input(), node.mutable_output()})
    for (std::string &name : *list)
      rename(name, bindings);
  forEachGraph(node, [&](proto::GraphProto &graph) { adapt(graph, bindings); });
  bindAttributes(node);
}

std::optional<Nodes> Instance::build(size_t &bytes) {
  budget = bytes;
  Bindings bindings;
  for (int index = 0; index < function.input_size(); ++index)
    bindings[function.input(index)] =
        index < call.input_size() ? call.input(index) : "";
  // An output that is also an input, or another output, has a name already.
  SmallVector<std::pair<StringRef, StringRef>> copies;
  for (auto [inner, outer] : llvm::zip(function.output(), call.output()))
    if (!outer.empty() && !bindings.try_emplace(inner, outer).second)
      copies.emplace_back(inner, outer);

  Nodes nodes = function.node();
  for (proto::NodeProto &node : nodes) {
    spend(node.ByteSizeLong());
    adapt(node, bindings);
  }
  for (auto [inner, outer] : copies) {
    proto::NodeProto &copy = *nodes.Add();
    copy.set_op_type("Identity");
    copy.add_input(bindings[inner]);
    copy.add_output(outer.str());
  }
  if (!spend(0))
    return std::nullopt;
  bytes -= spent;
  return nodes;
}

/// Gives the model the domains that only `function` names. Returns the
/// function's version of the default one, if that is not the model's.
std::optional<int64_t>
Expander::importOpsets(const proto::FunctionProto &function) {
  for (proto::OperatorSetIdProto opset : function.opset_import()) {
    if (findOpset(model.opset_import(), opset.domain()))
      continue;
    opset.set_version(
        findOpset(function.opset_import(), opset.domain()).value_or(0));
    *model.add_opset_import() = opset;
  }
  std::optional<int64_t> own = findOpset(function.opset_import(), "");
  return own == findOpset(model.opset_import(), "") ? std::nullopt : own;
}

/// As in ONNX Runtime and ONNX's reference, an op of the model's opset goes
/// before a function of its name.
bool Expander::isStandardOp(const proto::FunctionProto &function) const {
  return isDefaultDomain(function.domain()) &&
         findOpImporter(function.name()) &&
         getFirstOpset(function.name()) <=
             findOpset(model.opset_import(), "").value_or(newestOpset);
}

LogicalResult Expander::refuseSize() const {
  return emitError(location)
         << "the model's functions expand to more than " << maxNodes
         << " nodes or " << (maxCopiedBytes >> 20) << " MiB";
}

LogicalResult Expander::expandCall(const proto::NodeProto &call,
                                   const proto::FunctionProto &function,
                                   Nodes &expanded) {
  auto refuse = [&] {
    return emitError(getLocation(call, location.getContext()))
           << "the function '" << function.name() << "' ";
  };
  if (llvm::is_contained(callers, &function))
    return refuse() << "calls itself, which ONNX does not allow";
  if (callers.size() + graphDepth > maxNesting)
    return refuse() << "lies within more than " << maxNesting
                    << " functions and graphs";
  if (call.input_size() > function.input_size() ||
      call.output_size() > function.output_size())
    return refuse() << "has " << function.input_size() << " inputs and "
                    << function.output_size() << " outputs, but the node has "
                    << call.input_size() << " and " << call.output_size();
  std::optional<int64_t> opset = importOpsets(function);
  if (opset && (*opset < oldestOpset || *opset > newestOpset))
    return refuse() << "uses opset " << *opset << ", but only opsets "
                    << oldestOpset << " to " << newestOpset << " are supported";

  std::optional<Nodes> body =
      Instance(function, call, opset, names).build(bytesLeft);
  if (!body || copiedNodes > maxNodes)
    return refuseSize();
  callers.push_back(&function);
  LogicalResult result = expand(*body, expanded);
  callers.pop_back();
  return result;
}

LogicalResult Expander::expand(Nodes &nodes, Nodes &expanded) {
  if (!callers.empty())
    copiedNodes += nodes.size();
  for (proto::NodeProto &node : nodes) {
    LogicalResult result = success();
    forEachGraph(node, [&](proto::GraphProto &graph) {
      if (succeeded(result))
        result = expand(graph);
    });
    if (failed(result))
      return failure();
    const proto::FunctionProto *function = findCallee(node);
    if (!function)
      expanded.Add()->Swap(&node);
    else if (failed(expandCall(node, *function, expanded)))
      return failure();
  }
  return success();
}

LogicalResult Expander::expand(proto::GraphProto &graph) {
  Nodes expanded;
  ++graphDepth;
  LogicalResult result = expand(*graph.mutable_node(), expanded);
  --graphDepth;
  graph.mutable_node()->Swap(&expanded);
  return result;
}

LogicalResult Expander::run() {
  for (const proto::FunctionProto &function : model.functions()) {
    if (isStandardOp(function))
      continue;
    Key key = getKey(function.domain(), function.name(), function.overload());
    if (!functions.try_emplace(key, &function).second)
      return emitError(location) << "the model defines the function '"
                                 << function.name() << "' twice";
  }
  ExpansionSize size =
      measureExpansion(model.graph(), [&](const proto::NodeProto &node) {
        return findCallee(node);
      });
  if (size.nodes > maxNodes || size.bytes > maxCopiedBytes)
    return refuseSize();
  names.reserve(*model.mutable_graph());
  return expand(*model.mutable_graph());
}

LogicalResult expandFunctions(proto::ModelProto &model, Location location) {
  if (model.functions().empty())
    return success();
  LogicalResult result = Expander(model, location).run();
  model.clear_functions();
  return result;
}

std::optional<int64_t> findFunctionOpset(const proto::NodeProto &node) {
  int64_t opset = 0;
  for (const proto::StringStringEntryProto &entry : node.metadata_props())
    if (entry.key() == opsetKey)
      StringRef(entry.value()).getAsInteger(10, opset);
  if (opset < oldestOpset || opset > newestOpset)
    return std::nullopt;
  return opset;
}

} // namespace rabbet::onnx
