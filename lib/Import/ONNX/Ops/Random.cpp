// Random numbers without state: an element is a hash of its position, the trips
// of the loops around it and the node's seed. So every run draws the same
// numbers, on any target.

#include "../Symbols.h"
#include "Formulas.h"
#include "llvm/Support/xxhash.h"

#include <numbers>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

namespace {
class Generator {
public:
  /// Gives floats of `type`'s precision, but at least float32's.
  Generator(Node &node, Emitter &emit, ArrayRef<Size> shape, Type type);

  /// Strictly between 0 and 1. Each call draws other numbers.
  Value uniform();
  Value normal();

private:
  Value word(uint64_t bits) {
    return emit.constant(
        DenseElementsAttr::get(RankedTensorType::get({}, u64), bits));
  }

  Emitter &emit;
  Shape shape, trips;
  Type type, u64;
  std::string seed;
};
} // namespace

Generator::Generator(Node &node, Emitter &emit, ArrayRef<Size> shape, Type type)
    : emit(emit), shape(shape), trips(ArrayRef(node.getSymbols().openTrips)),
      type(type.isF64() ? type : emit.getBuilder().getF32Type()),
      u64(emit.getBuilder().getIntegerType(64, /*isSigned=*/false)) {
  std::optional<float> given = node.getFloat("seed");
  seed = given ? std::to_string(llvm::bit_cast<uint32_t>(*given))
               : node.getName().str();
  emitWarning(node.getLoc())
      << "it will draw the same random numbers every time it runs";
}

/// The generator is SplitMix64, whose state is only a counter.
Value Generator::uniform() {
  seed += '\'';
  Value x = emit.cast(emit.iota(product(shape), 0, 1), u64);
  x = emit.mul(x, word(0x9e3779b97f4a7c15));
  x = emit.add(x, word(llvm::xxh3_64bits(seed)));
  // Each trip starts at a far place of the counter's cycle.
  for (const Size &trip : trips) {
    seed += '\'';
    x = emit.add(x, emit.mul(emit.cast(emit.sizes(trip, {}), u64),
                             word(llvm::xxh3_64bits(seed) | 1)));
  }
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

ArrayRef<OpImporter> getRandomOps() {
  static constexpr OpImporter ops[] = {
      {"Bernoulli", 1, 1, Takes::Floats, importBernoulli},
      {"Multinomial", 1, 1, Takes::Floats, importMultinomial},
      {"RandomNormal", 0, 0, Takes::Anything, importRandom<drawNormal>},
      {"RandomNormalLike", 1, 1, Takes::Anything, importRandom<drawNormal>},
      {"RandomUniform", 0, 0, Takes::Anything, importRandom<drawUniform>},
      {"RandomUniformLike", 1, 1, Takes::Anything, importRandom<drawUniform>},
  };
  return ops;
}

} // namespace rabbet::onnx
