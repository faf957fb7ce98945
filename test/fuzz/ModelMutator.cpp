// Changes a model field by field. Changed bytes seldom parse, let alone reach
// an op's importer.

#include "rabbet/Import/ONNX/onnx-ml.pb.h"

#include <cmath>
#include <cstring>
#include <random>

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);

using namespace rabbet::onnx::proto;

namespace {

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  size_t below(size_t limit) { return random() % limit; }

  void mutate(ModelProto &model);

  /// Adds a node of `other`, which reads values of `graph` and is its output.
  void graft(GraphProto &graph, const GraphProto &other);

private:
  /// Null if there is none.
  auto *pick(auto *items) {
    return items->empty() ? nullptr : items->Mutable(below(items->size()));
  }

  /// Drops an item, repeats one, or has `change` change one.
  void edit(auto *items, auto change) {
    size_t choice = below(6);
    if (choice == 0 && !items->empty())
      return items->RemoveLast();
    if (choice == 1 || items->empty()) {
      auto *added = items->Add();
      *added = *pick(items);
      return;
    }
    change(*pick(items));
  }

  int64_t drawInteger();
  float drawFloat();
  int drawType() { return below(TensorProto::DataType_MAX + 1); }
  std::string drawName(const GraphProto &graph);

  void mutate(GraphProto &graph);
  void mutate(AttributeProto &attribute);
  void mutate(TensorProto &tensor);
  void mutate(TypeProto::Tensor &type);

  std::minstd_rand random;
};

int64_t Mutator::drawInteger() {
  constexpr int64_t extremes[] = {
      65,        1000,      1 << 20,          INT32_MAX,
      INT32_MIN, INT64_MAX, int64_t{1} << 40, INT64_MIN};
  return below(5) == 0 ? extremes[below(std::size(extremes))]
                       : static_cast<int64_t>(below(9)) - 3;
}

float Mutator::drawFloat() {
  const float values[] = {0, -1, 0.5, 3, 1e-30, 1e30, INFINITY, NAN};
  return values[below(std::size(values))];
}

std::string Mutator::drawName(const GraphProto &graph) {
  std::vector<std::string> names = {""};
  for (const ValueInfoProto &input : graph.input())
    names.push_back(input.name());
  for (const TensorProto &initializer : graph.initializer())
    names.push_back(initializer.name());
  for (const NodeProto &node : graph.node())
    names.insert(names.end(), node.output().begin(), node.output().end());
  return names[below(names.size())];
}

void Mutator::mutate(TensorProto &tensor) {
  if (below(8) == 0)
    return tensor.set_data_type(drawType());
  if (below(8) == 0)
    return edit(tensor.mutable_dims(),
                [&](auto &size) { size = drawInteger(); });
  int before = tensor.int64_data_size() + tensor.float_data_size();
  if (tensor.data_type() == TensorProto::FLOAT)
    edit(tensor.mutable_float_data(), [&](float &x) { x = drawFloat(); });
  else
    edit(tensor.mutable_int64_data(), [&](auto &x) { x = drawInteger(); });
  int after = tensor.int64_data_size() + tensor.float_data_size();
  if (after != before) {
    tensor.clear_dims();
    tensor.add_dims(after);
  }
}

void Mutator::mutate(TypeProto::Tensor &type) {
  if (below(5) == 0)
    return type.set_elem_type(drawType());
  edit(type.mutable_shape()->mutable_dim(), [&](auto &size) {
    if (below(3) == 0)
      size.set_dim_param(below(2) == 0 ? "n" : "m");
    else
      size.set_dim_value(drawInteger());
  });
}

void Mutator::mutate(AttributeProto &attribute) {
  switch (attribute.type()) {
  case AttributeProto::FLOAT:
    return attribute.set_f(drawFloat());
  case AttributeProto::FLOATS:
    return edit(attribute.mutable_floats(), [&](float &x) { x = drawFloat(); });
  case AttributeProto::INTS:
    return edit(attribute.mutable_ints(), [&](auto &x) { x = drawInteger(); });
  case AttributeProto::STRING: {
    std::string &text = *attribute.mutable_s();
    size_t size = text.size();
    text.resize(size + 4);
    return text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  }
  case AttributeProto::STRINGS:
    return edit(attribute.mutable_strings(), [](auto &text) { text.clear(); });
  case AttributeProto::TENSOR:
    return mutate(*attribute.mutable_t());
  case AttributeProto::GRAPH:
    return mutate(*attribute.mutable_g());
  default:
    return attribute.set_i(drawInteger());
  }
}

void Mutator::mutate(GraphProto &graph) {
  auto rename = [&](std::string &name) { name = drawName(graph); };
  NodeProto *node = pick(graph.mutable_node());
  TensorProto *initializer = pick(graph.mutable_initializer());
  ValueInfoProto *input = pick(graph.mutable_input());
  size_t choice = below(16);
  if (choice < 5 && node && !node->attribute().empty())
    edit(node->mutable_attribute(),
         [&](auto &attribute) { mutate(attribute); });
  else if (choice < 8 && initializer)
    mutate(*initializer);
  else if (choice < 12 && input)
    mutate(*input->mutable_type()->mutable_tensor_type());
  else if (choice < 14 && node)
    edit(node->mutable_input(), rename);
  else if (choice < 15 && node)
    edit(node->mutable_output(), rename);
  else
    edit(graph.mutable_output(),
         [&](ValueInfoProto &output) { rename(*output.mutable_name()); });
}

void Mutator::mutate(ModelProto &model) {
  OperatorSetIdProto *opset = pick(model.mutable_opset_import());
  if (opset && below(12) == 0)
    opset->set_version(below(30));
  else
    mutate(*model.mutable_graph());
}

void Mutator::graft(GraphProto &graph, const GraphProto &other) {
  if (other.node().empty())
    return;
  NodeProto node = other.node(below(other.node_size()));
  std::string suffix = "_" + std::to_string(graph.node_size());
  for (std::string &input : *node.mutable_input()) {
    auto constant =
        std::ranges::find(other.initializer(), input, &TensorProto::name);
    if (constant == other.initializer().end()) {
      input = drawName(graph);
      continue;
    }
    TensorProto &copy = *graph.add_initializer() = *constant;
    copy.set_name(input += suffix);
  }
  graph.clear_output();
  for (std::string &output : *node.mutable_output())
    graph.add_output()->set_name(output += suffix);
  *graph.add_node() = node;
}

/// Zero if it does not fit.
size_t serialize(const ModelProto &model, char *data, size_t maxSize) {
  return model.SerializeToArray(data, maxSize) ? model.ByteSizeLong() : 0;
}

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  Mutator mutator(seed);
  ModelProto model;
  if (mutator.below(10) == 0 || !model.ParseFromArray(data, size))
    return LLVMFuzzerMutate(data, size, maxSize);
  mutator.mutate(model);
  return serialize(model, data, maxSize);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char *first, size_t firstSize,
                                            const char *second,
                                            size_t secondSize, char *data,
                                            size_t maxSize, unsigned seed) {
  ModelProto model, other;
  if (!model.ParseFromArray(first, firstSize) ||
      !other.ParseFromArray(second, secondSize))
    return 0;
  Mutator(seed).graft(*model.mutable_graph(), other.graph());
  return serialize(model, data, maxSize);
}
