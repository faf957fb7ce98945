// The layers of decoders that carry a state of fixed size, rather than a cache.

#include "../ControlFlow.h"
#include "Heads.h"
#include "Window.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

namespace {
/// Each is [batch, heads, length, depth] in float32, with the state's number of
/// heads; but the queries have a multiple of that, and `beta` may have one.
struct Tokens {
  Value query, key, value;
  /// Null unless the rule has them. `decay` is the factor, not its logarithm.
  Value decay = {}, beta = {};
};
} // namespace

static std::optional<Tokens> readTokens(Node &node, Emitter &emit) {
  int64_t queryHeads = getCount(node, emit, "q_num_heads");
  int64_t keyHeads = getCount(node, emit, "kv_num_heads");
  bool hasOwnValues = node.getFlag("v_num_heads");
  int64_t heads = hasOwnValues ? getCount(node, emit, "v_num_heads") : keyHeads;
  if (hasOwnValues ? queryHeads != keyHeads : queryHeads % keyHeads != 0) {
    emit.error() << "'q_num_heads' must be a multiple of 'kv_num_heads', and "
                    "equal to it if there is 'v_num_heads'";
    return std::nullopt;
  }
  std::optional<Shape> query =
      getShapeOf(node, emit, 0, {"batch", "length", "features"});
  if (!query)
    return std::nullopt;
  auto getHeads = [&](size_t index, int64_t count) -> Value {
    std::optional<Shape> shape =
        getShapeOf(node, emit, index, {"batch", "length", "features"});
    if (!shape)
      return {};
    Value x = getInputOfShape(node, emit, index,
                              {(*query)[0], (*query)[1], shape->back()});
    return splitHeads(emit, emit.cast(x, emit.getBuilder().getF32Type()),
                      count);
  };
  Tokens tokens{
      repeatHeads(emit, getHeads(0, queryHeads), std::max(queryHeads, heads)),
      repeatHeads(emit, getHeads(1, keyHeads), heads), getHeads(2, heads)};

  StringRef rule = node.getChoice("update_rule",
                                  {"gated_delta", "linear", "gated", "delta"});
  for (auto [index, word, name] :
       {std::tuple(4, "gated", "decay"), std::tuple(5, "delta", "beta")})
    if (rule.contains(word) != bool(node.input(index)))
      emit.error() << "the rule '" << rule << "' "
                   << (node.input(index) ? "takes no '" : "needs '") << name
                   << "'";
  if (node.input(4))
    tokens.decay = emit.unary<ExpOp>(getHeads(4, heads));
  if (node.input(5))
    tokens.beta = emit.transpose(getHeads(5, 1), {0, 3, 2, 1});
  if (!tokens.query || !tokens.key || !tokens.value)
    return std::nullopt;
  return tokens;
}

/// The next state, and what the queries read from it. Products with a state
/// that changes are reductions, which unlike matmuls need no packing.
static std::pair<Value, Value> advance(Emitter &emit, const Tokens &tokens,
                                       const Size &time, Value state) {
  Shape shape = getShape(state);
  auto getRow = [&](Value heads) { return emit.slice(heads, 2, time, 1); };
  auto getColumn = [&](Value heads) {
    return emit.conform(swapLastAxes(emit, getRow(heads)), shape);
  };
  Value key = getColumn(tokens.key), update = getRow(tokens.value);
  if (tokens.decay)
    state = emit.mul(state, getColumn(tokens.decay));
  if (tokens.beta) {
    Value known = emit.reduce(emit.mul(state, key), Reduction::Sum, 2);
    update = emit.mul(emit.sub(update, known), getColumn(tokens.beta));
  }
  state = emit.add(state, emit.mul(key, update));

  Value query = swapLastAxes(emit, getRow(tokens.query));
  Value shared = repeatHeads(emit, state, getShape(tokens.query)[1]);
  return {state, emit.reduce(emit.mul(shared, query), Reduction::Sum, 2)};
}

static Value importLinearAttention(Node &node, Emitter &emit) {
  node.ignore({"chunk_size"});
  std::optional<Tokens> tokens = readTokens(node, emit);
  if (!tokens)
    return {};
  Shape query = getShape(tokens->query), value = getShape(tokens->value);
  Shape shape{query[0], value[1], query[3], value[3]};
  node.require({SizeCondition::Relation::Equal, query[3],
                getShape(tokens->key)[3],
                "the queries have depth {}, but the keys {}"});
  Type f32 = emit.getBuilder().getF32Type();
  Value past = getOptionalInput(node, emit, 3, shape);
  Value first =
      past ? emit.cast(past, f32) : emit.broadcast(emit.scalar(f32, 0), shape);

  auto body = [&](const Size &time,
                  ValueRange states) -> std::optional<LoopStep> {
    auto [state, output] = advance(emit, *tokens, time, states[0]);
    output = emit.reshape(output, {query[0], query[1] * value[3]});
    if (!state || !output)
      return std::nullopt;
    LoopStep step{.next = {state}, .slices = {output}};
    if (node.isOutputUsed(2))
      step.slices.push_back(state);
    return step;
  };
  std::optional<SmallVector<Value>> results =
      buildLoop(node, emit, {.limit = query[2], .initial = {first}}, body);
  if (!results)
    return {};
  Value stateModel = past ? past : node.input(0);
  node.setOutput(1, emit.castLike(results->front(), stateModel));
  if (node.isOutputUsed(2))
    node.setOutput(
        2, emit.castLike(moveAxis(emit, results->back(), 0, 1), stateModel));

  float given = node.getFloat("scale").value_or(0);
  Value scale =
      given != 0 ? emit.scalar(f32, given)
                 : emit.div(1, emit.unary<SqrtOp>(sizeAs(emit, query[3], f32)));
  return emit.castLike(emit.mul(moveAxis(emit, (*results)[1], 0, 1), scale),
                       node.input(0));
}

static Value importCausalConvWithState(Node &node, Emitter &emit) {
  std::optional<Shape> shape =
      getShapeOf(node, emit, 0, {"batch", "channels", "length"});
  std::optional<Shape> kernel =
      getShapeOf(node, emit, 1, {"channels", "1", "taps"});
  if (!shape || !kernel)
    return {};
  Size channels = (*kernel)[0], length = (*shape)[2];
  int64_t taps = (*kernel)[2].getConstant().value_or(0);
  if (channels.getConstant().value_or(0) < 1 || taps < 1)
    return emit.refuse("the weights' shape " + toString(*kernel) +
                       " must be constant and not empty");
  Window window{{taps}, {1}, {getCount(node, emit, "dilation", 1)}, {0}, {0}};
  Size history = window.getSpan(0) - 1;
  Value x = getInputOfShape(node, emit, 0, {(*shape)[0], channels, length});
  Value past =
      getOptionalInput(node, emit, 3, {(*shape)[0], channels, history});
  Value all =
      past ? concat(emit, {past, x}, 2) : padWithZeros(emit, x, 2, history, 0);
  node.setOutput(1, emit.slice(all, 2, length, history));

  // A convolution needs a window's worth of input, even for no output.
  Value padded = padWithZeros(emit, all, 2, 0, Size::max(Size(1) - length, 0));
  if (!padded)
    return {};
  Value y = convolve(emit, emit.widen(padded), emit.widen(node.input(1)),
                     window, channels.getOffset());
  y = emit.slice(y, 2, 0, length);
  y = addBias(emit, y, emit.perChannel(emit.widen(node.input(2)), y, "bias"));
  if (node.getChoice("activation", {"none", "silu", "swish"}) != "none")
    y = emit.unary<SiluOp>(y);
  return emit.castLike(y, node.input(0));
}

ArrayRef<OpImporter> getLinearAttentionOps() {
  static constexpr OpImporter ops[] = {
      {"CausalConvWithState", 2, 4, Takes::Floats, importCausalConvWithState},
      {"LinearAttention", 3, 6, Takes::Floats, importLinearAttention},
  };
  return ops;
}

} // namespace rabbet::onnx
