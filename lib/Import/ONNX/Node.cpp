#include "Node.h"

#include "Functions.h"
#include "GraphImporter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/IR/KeptConditions.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"
#include "rabbet/Support/NodeLocation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

using proto::AttributeProto;

StringRef getName(const proto::NodeProto &node) {
  return node.name().empty() && !node.output().empty() ? node.output(0)
                                                       : node.name();
}

static std::string getScopes(const proto::NodeProto &node) {
  SmallVector<StringRef> scopes;
  for (const proto::StringStringEntryProto &entry : node.metadata_props()) {
    if (entry.key() != scopesKey)
      continue;
    SmallVector<StringRef> parts;
    StringRef(entry.value()).split(parts, '\'');
    for (size_t quoted = 1; quoted < parts.size(); quoted += 2)
      if (!parts[quoted].empty())
        scopes.push_back(parts[quoted]);
  }
  return llvm::join(scopes, "\n");
}

Location getLocation(const proto::NodeProto &node, MLIRContext *context) {
  return getNodeLocation(context,
                         {getName(node), node.op_type(), getScopes(node)});
}

Node::Node(proto::NodeProto &node, GraphImporter &owner, Location location,
           ArrayRef<NamedValue> inputs, const llvm::StringSet<> &neededNames)
    : node(node), owner(owner),
      opset(findFunctionOpset(node).value_or(owner.shared.opset)),
      location(location), namedInputs(inputs),
      tensorInputs(llvm::map_range(inputs, std::mem_fn(&NamedValue::tensor))),
      inputs(tensorInputs), outputs(node.output_size()),
      neededNames(neededNames) {}

const Sequence *Node::sequence(size_t index) const {
  return index < namedInputs.size() ? namedInputs[index].sequence.get()
                                    : nullptr;
}

std::string Node::quoteInput(size_t index) const {
  return "'" + node.input(static_cast<int>(index)) + "'";
}

bool Node::hasOutput(size_t index) const {
  return index < outputs.size() &&
         !node.output(static_cast<int>(index)).empty();
}

bool Node::isOutputUsed(size_t index) const {
  return index < outputs.size() &&
         neededNames.contains(node.output(static_cast<int>(index)));
}

void Node::setOutput(size_t index, Value value) {
  setNamedOutput(index, {.tensor = value});
}

void Node::setNamedOutput(size_t index, const NamedValue &value) {
  if (index < outputs.size())
    outputs[index] = value;
}

AttributeProto *Node::findAttribute(StringRef name, int type) {
  attributesRead.insert(name);
  for (AttributeProto &attribute : *node.mutable_attribute()) {
    if (attribute.name() != name)
      continue;
    if (attribute.type() == type)
      return &attribute;
    emitError(location) << "the attribute '" << name << "' must be of type "
                        << AttributeProto::AttributeType_Name(type) << ", not "
                        << AttributeProto::AttributeType_Name(attribute.type());
  }
  return nullptr;
}

bool Node::hasAttribute(StringRef name) const {
  return llvm::any_of(node.attribute(), [&](const AttributeProto &attribute) {
    return attribute.name() == name;
  });
}

std::optional<int64_t> Node::getInt(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::INT))
    return attribute->i();
  return std::nullopt;
}

std::optional<float> Node::getFloat(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::FLOAT))
    return attribute->f();
  return std::nullopt;
}

std::optional<Integers> Node::getInts(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::INTS))
    return llvm::to_vector_of<int64_t>(attribute->ints());
  return std::nullopt;
}

std::optional<SmallVector<float>> Node::getFloats(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::FLOATS))
    return llvm::to_vector_of<float>(attribute->floats());
  return std::nullopt;
}

std::optional<StringRef> Node::getString(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::STRING))
    return attribute->s();
  return std::nullopt;
}

std::optional<SmallVector<StringRef>> Node::getStrings(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::STRINGS))
    return llvm::to_vector_of<StringRef>(attribute->strings());
  return std::nullopt;
}

proto::GraphProto *Node::getGraph(StringRef name) {
  if (AttributeProto *attribute = findAttribute(name, AttributeProto::GRAPH))
    return attribute->mutable_g();
  emitError(location) << "the attribute '" << name << "' is missing";
  return nullptr;
}

ElementsAttr Node::takeTensor(StringRef name) {
  AttributeProto *attribute = findAttribute(name, AttributeProto::TENSOR);
  if (!attribute)
    return {};
  return owner.shared.read(*attribute->mutable_t(), [&] {
    return emitError(location) << "the attribute '" << name << "': ";
  });
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) {
  AttributeProto *attribute = findAttribute(name, AttributeProto::STRING);
  if (!attribute || attribute->s().empty())
    return choices.front();
  if (llvm::is_contained(choices, attribute->s()))
    return attribute->s();
  emitError(location) << "the attribute '" << name << "' is '" << attribute->s()
                      << "', but must be one of " << llvm::join(choices, ", ");
  return choices.front();
}

void Node::ignore(ArrayRef<StringRef> names) {
  attributesRead.insert(names.begin(), names.end());
}

LogicalResult Node::checkAllAttributesRead() const {
  // ONNX leaves names that start with two underscores to tools.
  for (const AttributeProto &attribute : node.attribute())
    if (!attributesRead.contains(attribute.name()) &&
        !attribute.name().starts_with("__"))
      return emitError(location) << "the attribute '" << attribute.name()
                                 << "' is not supported in opset " << opset;
  return success();
}

Symbols &Node::getSymbols() const { return owner.shared.symbols; }

Size Node::abbreviate(const Size &size) const {
  return getSymbols().abbreviate(location, size);
}

bool Node::require(const SizeCondition &condition) const {
  return succeeded(graph::require(owner.shared.builder, location, condition));
}

std::vector<size_t> &Node::getLoopChanges() const {
  return owner.shared.loopChanges[&node];
}

std::optional<SmallVector<Value>>
Node::importGraph(proto::GraphProto &subgraph, ValueRange arguments) const {
  NamedValues inputs;
  for (Value argument : arguments)
    inputs.push_back({.tensor = argument});
  return expectTensors(
      subgraph, owner.importSubgraph(subgraph, inputs, location), location);
}

/// The names of the model's inputs whose elements reach `value`.
static SmallVector<StringRef> findSourceInputs(Value value) {
  SmallVector<StringRef> names;
  llvm::SetVector<Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (Operation *op = reached[next].getDefiningOp()) {
      op->walk(
          [&](Operation *part) { reached.insert_range(part->getOperands()); });
      continue;
    }
    auto argument = cast<BlockArgument>(reached[next]);
    if (auto function = dyn_cast_if_present<func::FuncOp>(
            argument.getOwner()->getParentOp()))
      names.push_back(function.getArgAttrOfType<StringAttr>(
          argument.getArgNumber(), nameAttrName));
  }
  return names;
}

static void explainUnknown(InFlightDiagnostic error, Value tensor) {
  SmallVector<StringRef> sources = findSourceInputs(tensor);
  if (sources.empty())
    error << "it does not reduce to a short list of whole numbers and sizes; "
             "if it follows from a symbolic size, pin that with --input-shapes";
  else
    error << "it depends on the data in '" << llvm::join(sources, "', '")
          << "'; if that never changes, give it with --constant-inputs";
}

std::optional<Shape> Node::readSizes(Value tensor, const Twine &what) const {
  if (std::optional<Shape> sizes = getSymbols().evaluate(location, tensor))
    return sizes;
  readData = true;
  if (std::optional<Shape> sizes = getSymbols().read(location, tensor))
    return sizes;
  Type type = getElementTypeOrSelf(tensor);
  if (!type.isInteger() || type.isInteger(1))
    explainUnknown(emitError(location)
                       << what << " must be integers, or else be known at "
                       << "compile time, but ",
                   tensor);
  else
    emitError(location)
        << what << " must be a short list of known length, "
        << "but has the shape " << toString(getShape(tensor))
        << "; if that never changes, pin it with --input-shapes";
  return std::nullopt;
}

std::optional<Shape> Node::readSizes(Value tensor) const {
  return tensor ? readSizes(tensor, "what decides its sizes") : std::nullopt;
}

std::optional<Shape> Node::getSizesInput(size_t index) const {
  if (input(index))
    return readSizes(input(index), "its input " + quoteInput(index));
  emitError(location) << "input " << index << " is missing";
  return std::nullopt;
}

std::optional<Integers> Node::getIntsInput(size_t index) const {
  if (!input(index)) {
    emitError(location) << "input " << index << " is missing";
    return std::nullopt;
  }
  std::optional<Shape> sizes = evaluateSizes(input(index));
  if (!sizes) {
    explainUnknown(emitError(location)
                       << "its input " << quoteInput(index)
                       << " must be known at compile time, but ",
                   input(index));
    return std::nullopt;
  }
  if (llvm::all_of(*sizes, std::mem_fn(&Size::isConstant)))
    return llvm::to_vector_of<int64_t>(
        llvm::map_range(*sizes, std::mem_fn(&Size::getOffset)));
  emitError(location) << "its input " << quoteInput(index)
                      << " must be constant, but is " << toString(*sizes)
                      << "; pin those sizes with --input-shapes";
  return std::nullopt;
}

std::optional<Integers> Node::getIntsOperand(StringRef name, size_t index,
                                             int64_t since) {
  if (opset >= since)
    return input(index) ? getIntsInput(index) : Integers();
  if (!input(index))
    return getInts(name).value_or(Integers());
  emitError(location) << "'" << name << "' must be an attribute before opset "
                      << since << ", and the model uses opset " << opset;
  return std::nullopt;
}

std::optional<Shape> Node::getSizesOperand(StringRef name, size_t index,
                                           int64_t since) {
  if (opset >= since && input(index))
    return getSizesInput(index);
  std::optional<Integers> list = getIntsOperand(name, index, since);
  if (!list)
    return std::nullopt;
  return Shape(list->begin(), list->end());
}

std::optional<int64_t> Node::resolveAxis(int64_t axis, size_t rank) const {
  auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count)
    return axis < 0 ? axis + count : axis;
  emitError(location) << "axis " << axis << " is out of range for rank "
                      << rank;
  return std::nullopt;
}

std::optional<Integers> Node::resolveAxes(ArrayRef<int64_t> axes,
                                          size_t rank) const {
  Integers resolved;
  for (int64_t given : axes) {
    std::optional<int64_t> axis = resolveAxis(given, rank);
    if (!axis)
      return std::nullopt;
    if (llvm::is_contained(resolved, *axis)) {
      emitError(location) << "axis " << *axis << " is named twice";
      return std::nullopt;
    }
    resolved.push_back(*axis);
  }
  return resolved;
}

} // namespace rabbet::onnx
