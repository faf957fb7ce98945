// Normalisations and softmax. Statistics of 16-bit floats are taken in float32.

#include "NodeInputs.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Integers getAxesFrom(int64_t first, Value tensor) {
  return llvm::to_vector_of<int64_t>(
      llvm::seq<int64_t>(first, getRank(tensor)));
}

static float getEpsilon(Node &node) {
  return node.getFloat("epsilon").value_or(1e-5F);
}

/// The type that the node asks its statistics to have. Null after an error.
static Type getStashType(Node &node, Emitter &emit) {
  return getTypeAttribute(node, emit, "stash_type",
                          emit.getBuilder().getF32Type());
}

/// `x` in a type that is at least as wide as float32 and the node's statistics.
static Value widenForStatistics(Node &node, Emitter &emit, Value x) {
  Type type = getStashType(node, emit);
  return type && type.isF64() ? emit.cast(x, type) : emit.widen(x);
}

/// Normalises the axes from `first` on.
static Value normalize(Node &node, Emitter &emit, Value x, int64_t first,
                       bool centered) {
  if (!x)
    return {};
  Value result = emit.build<NormOp>(widenForStatistics(node, emit, x),
                                    getAxesFrom(first, x),
                                    APFloat(getEpsilon(node)), centered);
  return emit.castLike(result, x);
}

/// The mean and the variance along `axes`, which stay with size 1.
static std::pair<Value, Value> getMoments(Emitter &emit, Value x,
                                          ArrayRef<int64_t> axes) {
  Value mean = emit.reduce(x, Reduction::Mean, axes);
  Value deviation = emit.sub(x, mean);
  return {mean,
          emit.reduce(emit.mul(deviation, deviation), Reduction::Mean, axes)};
}

/// Before opset 14, naming any output after the first asks for training.
static bool isTraining(Node &node) {
  return node.getFlag("training_mode") ||
         (node.getOpset() < 14 &&
          llvm::any_of(llvm::seq<size_t>(1, 5),
                       [&](size_t index) { return node.hasOutput(index); }));
}

static Value importBatchNormalization(Node &node, Emitter &emit) {
  double momentum = node.getFloat("momentum").value_or(0.9F);
  Value x = emit.widen(node.input(0));
  // MXNet writes `spatial=0` beside parameters that have a value a channel.
  bool isPerChannel = node.getFlag("spatial", true) || getRank(x) < 2 ||
                      getRank(node.input(1)) == 1;
  auto getParameter = [&](size_t index, StringRef what) {
    if (isPerChannel)
      return emit.perChannel(emit.castLike(node.input(index), x), x, what);
    Shape sample(llvm::drop_begin(getShape(x)));
    return emit.castLike(getInputOfShape(node, emit, index, sample), x);
  };
  auto getSpread = [&](Value variance) {
    return emit.unary<SqrtOp>(emit.add(variance, getEpsilon(node)));
  };
  Value scale = getParameter(1, "scale"), bias = getParameter(2, "bias");
  Value mean = getParameter(3, "mean"), variance = getParameter(4, "variance");
  if (!isTraining(node)) {
    Value factor = emit.div(scale, getSpread(variance));
    Value shift = emit.sub(bias, emit.mul(mean, factor));
    return emit.castLike(emit.add(emit.mul(x, factor), shift), node.input(0));
  }

  Integers axes = isPerChannel ? getAxesFrom(0, x) : Integers{0};
  llvm::erase(axes, 1);
  auto [ownMean, ownVariance] = getMoments(emit, x, axes);
  auto blend = [&](Value running, Value own) {
    Value kept = emit.mul(running, momentum);
    return emit.add(kept, emit.mul(own, 1 - momentum));
  };
  auto give = [&](size_t output, Value statistic) {
    Value given = node.input(3);
    node.setOutput(
        output, emit.castLike(emit.reshape(statistic, getShape(given)), given));
  };
  Value spread = getSpread(ownVariance);
  give(1, blend(mean, ownMean));
  give(2, blend(variance, ownVariance));
  give(3, ownMean);
  // As in ONNX Runtime, `saved_var` is what the gradient needs.
  give(4, emit.div(1, spread));
  Value deviation = emit.sub(x, ownMean);
  return emit.castLike(
      emit.add(emit.mul(deviation, emit.div(scale, spread)), bias),
      node.input(0));
}

/// Applies inputs 1 and 2, which have a value for each channel.
static Value scaleChannels(Node &node, Emitter &emit, Value x) {
  Value scaled = emit.mul(x, emit.perChannel(node.input(1), x, "scale"));
  return emit.add(scaled, emit.perChannel(node.input(2), x, "bias"));
}

static Value importInstanceNormalization(Node &node, Emitter &emit) {
  if (!checkRank(node, emit, 3))
    return {};
  return scaleChannels(
      node, emit, normalize(node, emit, node.input(0), 2, /*centered=*/true));
}

static Value importGroupNormalization(Node &node, Emitter &emit) {
  if (!checkRank(node, emit, 2))
    return {};
  Shape shape = getShape(node.input(0));
  int64_t groups = node.getInt("num_groups").value_or(0);
  if (groups < 1 || shape[1].getConstant().value_or(0) % groups != 0)
    return emit.refuse(shape[1].str() + " channels do not split into " +
                       Twine(groups) + " groups");
  Size groupSize =
      shape[1].floorDiv(groups) * product(ArrayRef(shape).drop_front(2));
  Value grouped = emit.reshape(node.input(0), {shape[0], groups, groupSize});
  grouped = normalize(node, emit, grouped, 2, /*centered=*/true);
  // At first, the scale and the bias had a value for each group.
  if (node.getOpset() < 21)
    return emit.reshape(scaleChannels(node, emit, grouped), shape);
  return scaleChannels(node, emit, emit.reshape(grouped, shape));
}

static Value importLayerNormalization(Node &node, Emitter &emit) {
  Value x = node.input(0);
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(-1), getRank(x));
  if (!axis)
    return {};
  if (Type type = getStashType(node, emit); type && node.getNumOutputs() > 1) {
    auto [mean, variance] = getMoments(emit, widenForStatistics(node, emit, x),
                                       getAxesFrom(*axis, x));
    Value spread = emit.unary<SqrtOp>(emit.add(variance, getEpsilon(node)));
    node.setOutput(1, emit.cast(mean, type));
    node.setOutput(2, emit.cast(emit.div(1, spread), type));
  }
  Value result = normalize(node, emit, x, *axis, /*centered=*/true);
  result = emit.mul(result, emit.conform(node.input(1), getShape(x)));
  if (!node.input(2))
    return result;
  return emit.add(result, emit.conform(node.input(2), getShape(x)));
}

static Value importRMSNormalization(Node &node, Emitter &emit) {
  Value x = node.input(0), scale = node.input(1);
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(-1), getRank(x));
  if (!axis)
    return {};
  Value result = emit.castLike(
      normalize(node, emit, emit.widen(x), *axis, /*centered=*/false), scale);
  return emit.mul(result, emit.conform(scale, getShape(x)));
}

static Value importLpNormalization(Node &node, Emitter &emit) {
  Value x = emit.widen(node.input(0));
  int64_t order = node.getInt("p").value_or(2);
  if (order != 1 && order != 2)
    return emit.refuse("'p' must be 1 or 2, not " + Twine(order));
  std::optional<int64_t> axis =
      node.resolveAxis(node.getInt("axis").value_or(-1), getRank(x));
  if (!axis)
    return {};
  Value norm = emit.reduce(order == 1 ? emit.unary<AbsOp>(x) : emit.mul(x, x),
                           Reduction::Sum, *axis);
  if (order == 2)
    norm = emit.unary<SqrtOp>(norm);
  Value isZero = emit.compare(Comparison::Equal, norm, 0);
  return emit.castLike(emit.select(isZero, 0, emit.div(x, norm)),
                       node.input(0));
}

static Value importMeanVarianceNormalization(Node &node, Emitter &emit) {
  Value x = emit.widen(node.input(0));
  std::optional<Integers> axes = node.resolveAxes(
      node.getInts("axes").value_or(Integers{0, 2, 3}), getRank(x));
  if (!axes)
    return {};
  auto [mean, variance] =
      getMoments(emit, x, axes->empty() ? getAxesFrom(0, x) : *axes);
  Value spread = emit.add(emit.unary<SqrtOp>(variance),
                          node.getFloat("epsilon").value_or(1e-9F));
  return emit.castLike(emit.div(emit.sub(x, mean), spread), node.input(0));
}

/// The sum over neighbouring channels is one of shifted slices, which suits
/// every layout.
static Value importLRN(Node &node, Emitter &emit) {
  // Each channel of the window costs ops; real models use 5.
  constexpr int64_t maxSize = 255;
  int64_t size = node.getInt("size").value_or(0);
  double alpha = node.getFloat("alpha").value_or(1e-4F);
  double beta = node.getFloat("beta").value_or(0.75F);
  double bias = node.getFloat("bias").value_or(1);
  if (size < 1 || size > maxSize)
    return emit.refuse("'size' must be from 1 to " + Twine(maxSize) + ", not " +
                       Twine(size));
  if (!checkRank(node, emit, 2))
    return {};

  Value x = emit.widen(node.input(0));
  Shape low(getRank(x), 0), high = low;
  low[1] = (size - 1) / 2;
  high[1] = size / 2;
  Value zero = emit.scalar(getElementType(x), 0);
  Value squares =
      emit.build<PadOp>(emit.mul(x, x), zero, PadMode::Constant, low, high);
  Size channels = getShape(x)[1];
  Value sum = emit.slice(squares, 1, 0, channels);
  for (int64_t shift = 1; shift < size; ++shift)
    sum = emit.add(sum, emit.slice(squares, 1, shift, channels));
  Value base = emit.add(emit.mul(sum, alpha / static_cast<double>(size)), bias);
  return emit.castLike(emit.mul(x, emit.binary<PowOp>(base, -beta)),
                       node.input(0));
}

template <bool log>
static Value softmax(Emitter &emit, Value x, int64_t axis) {
  return emit.build<SoftmaxOp>(emit.widen(x), axis, log);
}

static Value hardmax(Emitter &emit, Value x, int64_t axis) {
  Value positions = emit.iota(getShape(x)[axis], axis, getRank(x));
  return emit.compare(Comparison::Equal, positions,
                      findExtreme(emit, x, Reduction::Max, axis));
}

template <Value (*formula)(Emitter &, Value, int64_t)>
static Value importAlongAxis(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Shape shape = getShape(x);
  bool flattens = node.getOpset() < 13;
  std::optional<int64_t> axis = node.resolveAxis(
      node.getInt("axis").value_or(flattens ? 1 : -1), shape.size());
  if (!axis)
    return {};
  // Before opset 13, it covers all axes from `axis` on.
  Shape rows = shape;
  if (flattens) {
    rows.truncate(*axis);
    rows.push_back(product(ArrayRef(shape).drop_front(*axis)));
  }
  Value result = formula(emit, emit.reshape(x, rows), *axis);
  return emit.reshape(emit.castLike(result, x), shape);
}

ArrayRef<OpImporter> getNormalizationOps() {
  static constexpr OpImporter ops[] = {
      {"BatchNormalization", 5, 5, Takes::Floats, importBatchNormalization},
      {"GroupNormalization", 3, 3, Takes::Floats, importGroupNormalization},
      {"Hardmax", 1, 1, Takes::Floats, importAlongAxis<hardmax>},
      {"InstanceNormalization", 3, 3, Takes::Floats,
       importInstanceNormalization},
      {"LRN", 1, 1, Takes::Floats, importLRN},
      {"LayerNormalization", 2, 3, Takes::Floats, importLayerNormalization},
      {"LogSoftmax", 1, 1, Takes::Floats, importAlongAxis<softmax<true>>},
      {"LpNormalization", 1, 1, Takes::Floats, importLpNormalization},
      {"MeanVarianceNormalization", 1, 1, Takes::Floats,
       importMeanVarianceNormalization},
      {"RMSNormalization", 2, 2, Takes::Floats, importRMSNormalization},
      {"Softmax", 1, 1, Takes::Floats, importAlongAxis<softmax<false>>},
  };
  return ops;
}

} // namespace rabbet::onnx
