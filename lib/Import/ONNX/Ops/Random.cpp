// Random numbers without state: an element is a hash of its position, the trips
// of the loops around it, the node's seed or name, and a key that the runtime
// draws for each run. So all targets and thread counts give the same numbers.

#include "Random.h"

#include "../Symbols.h"
#include "NodeInputs.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "rabbet/Support/RandomKeys.h"
#include "llvm/Support/xxhash.h"

#include <numbers>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Until the model is whole, a cast of nothing stands for a node's key. It has
/// the node's seed, or else its name.
static constexpr StringLiteral seedAttrName = "random.seed";
static constexpr StringLiteral nodeAttrName = "random.node";

static Value buildWord(Emitter &emit, uint64_t bits) {
  Type u64 = emit.getBuilder().getIntegerType(64, /*isSigned=*/false);
  return emit.constant(
      DenseElementsAttr::get(RankedTensorType::get({}, u64), bits));
}

void addRandomKeys(func::FuncOp main) {
  SmallVector<UnrealizedConversionCastOp> standIns;
  main.walk([&](UnrealizedConversionCastOp op) {
    if (op->hasAttr(seedAttrName) || op->hasAttr(nodeAttrName))
      standIns.push_back(op);
  });
  if (standIns.empty())
    return;
  OpBuilder builder(main);
  (void)main.insertArgument(main.getNumArguments(),
                            getRandomKeysType(main.getContext()),
                            builder.getDictionaryAttr(builder.getNamedAttr(
                                randomKeysAttrName, builder.getUnitAttr())),
                            main.getLoc());

  // Nodes may share a name, as in two subgraphs, and must still draw apart.
  llvm::StringMap<size_t> namesakes;
  for (UnrealizedConversionCastOp op : standIns) {
    auto seed = op->getAttrOfType<StringAttr>(seedAttrName);
    StringRef name =
        seed ? "" : op->getAttrOfType<StringAttr>(nodeAttrName).getValue();
    std::string stream =
        seed ? seed.str() : (name + "#" + Twine(namesakes[name]++)).str();
    builder.setInsertionPoint(op);
    Emitter emit(builder, op.getLoc());
    // In the order of `abi::RandomKeys`.
    Value key = emit.slice(main.getArguments().back(), 0, seed ? 1 : 0, 1);
    op.getResult(0).replaceAllUsesWith(emit.add(
        emit.reshape(key, {}), buildWord(emit, llvm::xxh3_64bits(stream))));
    op.erase();
  }
}

static std::optional<int64_t> getFloatSeed(Node &node) {
  std::optional<float> seed = node.getFloat("seed");
  if (!seed)
    return std::nullopt;
  return llvm::bit_cast<uint32_t>(*seed);
}

namespace {
class Generator {
public:
  /// Gives floats of `type`'s precision, but at least float32's.
  Generator(Node &node, Emitter &emit, ArrayRef<Size> shape, Type type,
            std::optional<int64_t> seed);
  Generator(Node &node, Emitter &emit, ArrayRef<Size> shape, Type type)
      : Generator(node, emit, shape, type, getFloatSeed(node)) {}

  /// Strictly between 0 and 1. Each call draws other numbers.
  Value uniform();
  Value normal();

private:
  Value word(uint64_t bits) { return buildWord(emit, bits); }

  /// An odd number that is unrelated to those that it gave before.
  Value takeStride() {
    return word(llvm::xxh3_64bits(std::to_string(strides++)) | 1);
  }

  Emitter &emit;
  Shape shape;
  Type type, u64;
  /// The place in the generator's cycle that this run and trip draw from.
  Value start;
  unsigned strides = 0;
};
} // namespace

Generator::Generator(Node &node, Emitter &emit, ArrayRef<Size> shape, Type type,
                     std::optional<int64_t> seed)
    : emit(emit), shape(shape),
      type(type.isF64() ? type : emit.getBuilder().getF32Type()),
      u64(emit.getBuilder().getIntegerType(64, /*isSigned=*/false)) {
  OpBuilder &builder = emit.getBuilder();
  auto key = UnrealizedConversionCastOp::create(
      builder, node.getLoc(), RankedTensorType::get({}, u64), ValueRange());
  if (seed)
    key->setAttr(seedAttrName, builder.getStringAttr(Twine(*seed)));
  else
    key->setAttr(nodeAttrName, builder.getStringAttr(node.getName()));
  start = key.getResult(0);
  // Each trip starts at a far place.
  for (const Size &trip : node.getSymbols().openTrips)
    start = emit.add(
        start, emit.mul(emit.cast(emit.sizes(trip, {}), u64), takeStride()));
}

/// The generator is SplitMix64, whose state is only a counter.
Value Generator::uniform() {
  Value x = emit.cast(emit.iota(product(shape), 0, 1), u64);
  x = emit.add(emit.mul(x, word(0x9e3779b97f4a7c15)), start);
  x = emit.add(x, takeStride());
  auto fold = [&](double bits) {
    return emit.binary<XorOp>(x, emit.binary<ShiftRightOp>(x, bits));
  };
  x = fold(30);
  x = emit.mul(x, word(0xbf58476d1ce4e5b9));
  x = fold(27);
  x = emit.mul(x, word(0x94d049bb133111eb));
  x = fold(31);

  // The lowest digit is left for the half that keeps off both ends.
  int digits = static_cast<int>(cast<FloatType>(type).getFPMantissaWidth()) - 1;
  x = emit.cast(emit.binary<ShiftRightOp>(x, 64 - digits), type);
  return emit.reshape(emit.mul(emit.add(x, 0.5), std::ldexp(1, -digits)),
                      shape);
}

/// By the transform of Box and Muller.
Value Generator::normal() {
  Value radius = emit.unary<SqrtOp>(emit.mul(emit.unary<LogOp>(uniform()), -2));
  return emit.mul(radius,
                  emit.unary<CosOp>(emit.mul(uniform(), 2 * std::numbers::pi)));
}

static Value drawNormal(Node &node, Emitter &emit, Generator &generator) {
  Value x = emit.mul(generator.normal(), node.getFloat("scale").value_or(1));
  return emit.add(x, node.getFloat("mean").value_or(0));
}

static Value drawUniform(Node &node, Emitter &emit, Generator &generator) {
  double low = node.getFloat("low").value_or(0);
  double high = node.getFloat("high").value_or(1);
  return emit.add(emit.mul(generator.uniform(), high - low), low);
}

/// The shape and type come from the input, if the op has one.
template <Value (*draw)(Node &, Emitter &, Generator &)>
static Value importRandom(Node &node, Emitter &emit) {
  Value like = node.input(0);
  Type type = getTypeAttribute(node, emit, "dtype",
                               like ? getElementType(like)
                                    : emit.getBuilder().getF32Type());
  if (!type)
    return {};
  if (!isa<FloatType>(type))
    return emit.refuse("it gives floats, not " + getTypeName(type));
  Shape shape;
  if (like) {
    shape = getShape(like);
  } else {
    std::optional<Integers> sizes = node.getInts("shape");
    if (!sizes || llvm::any_of(*sizes, [](int64_t size) { return size < 0; }))
      return emit.refuse("'shape' must be a list of sizes");
    shape.assign(sizes->begin(), sizes->end());
  }
  Generator generator(node, emit, shape, type);
  return emit.cast(draw(node, emit, generator), type);
}

static Value importBernoulli(Node &node, Emitter &emit) {
  Value x = node.input(0);
  Type type = getTypeAttribute(node, emit, "dtype", getElementType(x));
  if (!type)
    return {};
  Value drawn = Generator(node, emit, getShape(x), getElementType(x)).uniform();
  return emit.cast(emit.compare(Comparison::Less, drawn, emit.widen(x)), type);
}

/// With Gumbel noise added, each logit is the largest as often as it should be.
static Value importMultinomial(Node &node, Emitter &emit) {
  Shape shape = getShape(node.input(0));
  int64_t samples = node.getInt("sample_size").value_or(1);
  Type type =
      getTypeAttribute(node, emit, "dtype", emit.getBuilder().getI32Type());
  if (!type)
    return {};
  if (shape.size() != 2 || samples < 0)
    return emit.refuse("cannot draw " + Twine(samples) +
                       " samples from logits of the shape " + toString(shape));
  Value logits =
      emit.reshape(emit.widen(node.input(0)), {shape[0], 1, shape[1]});
  Generator generator(node, emit, {shape[0], samples, shape[1]},
                      getElementType(logits));
  Value noise = emit.unary<LogOp>(
      emit.unary<NegOp>(emit.unary<LogOp>(generator.uniform())));
  Value chosen = findExtreme(emit, emit.sub(logits, noise), Reduction::Max, 2);
  return emit.cast(emit.squeeze(chosen, 2), type);
}

/// The share of its elements that a Dropout drops, as a scalar of `type`.
static Value getDropRatio(Node &node, Emitter &emit, Type type) {
  Value ratio = node.input(1), training = node.input(2);
  if (ratio && !isa<FloatType>(getElementType(ratio)))
    return emit.refuse("its ratio must be a float, not " +
                       getTypeName(getElementType(ratio)));
  if (!getElementType(training).isInteger(1))
    return emit.refuse("its training mode must be a boolean, not " +
                       getTypeName(getElementType(training)));
  ratio =
      ratio ? emit.cast(emit.reshape(ratio, {}), type) : emit.scalar(type, 0.5);
  if (evaluateSizes(training) != Shape{1})
    ratio = emit.select(emit.reshape(training, {}), ratio, 0.0);
  if (!ratio)
    return {};

  Size isValid = 0;
  if (std::optional<SmallVector<double>> known = evaluateFloats(ratio)) {
    isValid = known->front() >= 0 && known->front() < 1 ? 1 : 0;
  } else {
    Value fits =
        emit.binary<AndOp>(emit.compare(Comparison::GreaterEqual, ratio, 0.0),
                           emit.compare(Comparison::Less, ratio, 1));
    isValid = node.getSymbols().readCount(
        node.getLoc(), emit.cast(fits, emit.getBuilder().getI64Type()));
  }
  return node.require({SizeCondition::Relation::Equal, isValid, 1,
                       "its ratio must be at least 0 and less than 1"})
             ? ratio
             : Value();
}

static Value importDropout(Node &node, Emitter &emit) {
  node.ignore({"ratio", "seed"});
  Value x = node.input(0);
  Type maskType =
      node.getOpset() < 10 ? getElementType(x) : emit.getBuilder().getI1Type();
  auto isZero = [](Value input) {
    return input && evaluateSizes(input) == Shape{0};
  };
  if (!node.input(2) || isZero(node.input(2)) || isZero(node.input(1))) {
    node.setOutput(1, emit.broadcast(emit.scalar(maskType, 1), getShape(x)));
    return x;
  }

  Value wide = emit.widen(x);
  Type type = getElementType(wide);
  Value ratio = getDropRatio(node, emit, type);
  Value drawn =
      Generator(node, emit, getShape(x), type, node.getInt("seed")).uniform();
  Value kept = emit.compare(Comparison::GreaterEqual, drawn, ratio);
  node.setOutput(1, emit.cast(kept, maskType));
  return emit.castLike(
      emit.div(emit.mul(wide, emit.cast(kept, type)), emit.sub(1, ratio)), x);
}

ArrayRef<OpImporter> getRandomOps() {
  static constexpr OpImporter ops[] = {
      {"Bernoulli", 1, 1, Takes::Floats, importBernoulli},
      {"Dropout", 1, 3, Takes::Floats, importDropout},
      {"Multinomial", 1, 1, Takes::Floats, importMultinomial},
      {"RandomNormal", 0, 0, Takes::Anything, importRandom<drawNormal>},
      {"RandomNormalLike", 1, 1, Takes::Anything, importRandom<drawNormal>},
      {"RandomUniform", 0, 0, Takes::Anything, importRandom<drawUniform>},
      {"RandomUniformLike", 1, 1, Takes::Anything, importRandom<drawUniform>},
  };
  return ops;
}

} // namespace rabbet::onnx
