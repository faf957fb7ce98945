#include "Gates.h"

#include "Operands.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// With the defaults of ONNX's ops of the same names.
static constexpr GateActivation known[] = {
    {"Affine", 2, 1, 0},
    {"Elu", 1, 1},
    {"HardSigmoid", 2, 0.2F, 0.5F},
    {"LeakyRelu", 1, 0.01F},
    {"Relu"},
    {"ScaledTanh", 2, 1, 1},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", 1, 1},
};

Value GateActivation::apply(Node &node, Emitter &emit, Value x) const {
  if (parameters == 0)
    return importAs(name, node, emit, x);
  if (name == "ScaledTanh")
    return emit.mul(emit.unary<TanhOp>(emit.mul(x, beta)), alpha);
  if (name == "ThresholdedRelu")
    return emit.select(emit.compare(Comparison::Greater, x, alpha), x, 0);
  if (parameters == 2) {
    Value line = emit.add(emit.mul(x, alpha), beta);
    return name == "Affine" ? line : emit.min(emit.max(line, 0), 1);
  }
  Value tail = name == "Elu" ? importAs("Expm1", node, emit, x) : x;
  return emit.select(emit.compare(Comparison::Less, x, 0),
                     emit.mul(tail, alpha), x);
}

SmallVector<GateActivation> readGateActivations(Node &node, Emitter &emit,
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
  SmallVector<GateActivation> activations;
  for (StringRef name : ArrayRef(names).take_front(count)) {
    const auto *found = llvm::find_if(known, [&](const GateActivation &one) {
      return one.name.equals_insensitive(name);
    });
    if (found == std::end(known)) {
      emit.error() << "'activations' names the unknown function '" << name
                   << "'";
      return {};
    }
    GateActivation &activation = activations.emplace_back(*found);
    if (found->parameters >= 1 && !nextAlphas.empty())
      activation.alpha = nextAlphas.consume_front();
    if (found->parameters == 2 && !nextBetas.empty())
      activation.beta = nextBetas.consume_front();
  }
  return activations;
}

} // namespace rabbet::onnx
