#include "NamedActivation.h"

#include "Operands.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// With the defaults of ONNX's ops of the same names.
static constexpr NamedActivation known[] = {
    {"Affine", 2, 1, 0},
    {"Clip", 2, -std::numeric_limits<float>::max(),
     std::numeric_limits<float>::max()},
    {"Elu", 1, 1},
    {"HardSigmoid", 2, 0.2F, 0.5F},
    {"HardSwish"},
    {"LeakyRelu", 1, 0.01F},
    {"ParametricSoftplus", 2, 1, 1},
    {"Relu"},
    {"ScaledTanh", 2, 1, 1},
    {"Selu", 2, 1.67326319217681884765625F, 1.05070102214813232421875F},
    {"Sigmoid"},
    {"Silu"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", 1, 1},
};

Value NamedActivation::apply(Node &node, Emitter &emit, Value x) const {
  if (name == "Silu")
    return emit.unary<SiluOp>(x);
  if (parameters == 0)
    return importAs(name, node, emit, x);
  if (name == "Clip")
    return emit.min(emit.max(x, alpha), beta);
  if (name == "ScaledTanh" || name == "ParametricSoftplus") {
    StringRef plain = name == "ScaledTanh" ? "Tanh" : "Softplus";
    return emit.mul(importAs(plain, node, emit, emit.mul(x, beta)), alpha);
  }
  if (name == "ThresholdedRelu")
    return emit.select(emit.compare(Comparison::Greater, x, alpha), x, 0);
  if (name == "Affine" || name == "HardSigmoid") {
    Value line = emit.add(emit.mul(x, alpha), beta);
    return name == "Affine" ? line : emit.min(emit.max(line, 0), 1);
  }
  Value tail = name == "LeakyRelu" ? x : importAs("Expm1", node, emit, x);
  Value isNegative = emit.compare(Comparison::Less, x, 0);
  Value y = emit.select(isNegative, emit.mul(tail, alpha), x);
  return name == "Selu" ? emit.mul(y, beta) : y;
}

std::optional<NamedActivation>
findActivation(Emitter &emit, StringRef attribute, StringRef name) {
  for (const NamedActivation &activation : known)
    if (activation.name.equals_insensitive(name))
      return activation;
  emit.error() << "'" << attribute << "' names the unknown function '" << name
               << "'";
  return std::nullopt;
}

SmallVector<NamedActivation> readGateActivations(Node &node, Emitter &emit,
                                                 ArrayRef<StringRef> defaults,
                                                 size_t directions) {
  size_t count = defaults.size() * directions;
  SmallVector<StringRef> names;
  if (auto given = node.getStrings("activations"))
    llvm::append_range(names, *given);
  else
    for (size_t direction = 0; direction < directions; ++direction)
      llvm::append_range(names, defaults);
  // RNN's default names two, whatever its direction.
  if (names.size() != count && (names.size() != 2 || count != 1)) {
    emit.error() << "'activations' must name " << count << " functions, not "
                 << names.size();
    return {};
  }

  // The lists have values only for the functions that take them.
  auto alphas =
      node.getFloats("activation_alpha").value_or(SmallVector<float>());
  auto betas = node.getFloats("activation_beta").value_or(SmallVector<float>());
  ArrayRef<float> nextAlphas = alphas, nextBetas = betas;
  SmallVector<NamedActivation> activations;
  for (StringRef name : ArrayRef(names).take_front(count)) {
    std::optional<NamedActivation> found =
        findActivation(emit, "activations", name);
    if (!found)
      return {};
    NamedActivation &activation = activations.emplace_back(*found);
    if (found->parameters >= 1 && !nextAlphas.empty())
      activation.alpha = nextAlphas.consume_front();
    if (found->parameters == 2 && !nextBetas.empty())
      activation.beta = nextBetas.consume_front();
  }
  return activations;
}

} // namespace rabbet::onnx
