// Scan, as a loop over the rows of its inputs.

#include "../OpTable.h"
#include "ControlFlow.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static Tensors pick(ArrayRef<Value> tensors, ArrayRef<int64_t> indices) {
  return Tensors(
      llvm::map_range(indices, [&](int64_t index) { return tensors[index]; }));
}

/// `results` has the carried tensors, and then the outputs that are `stacked`.
static void setLoopOutputs(Node &node, ArrayRef<Value> results,
                           ArrayRef<int64_t> stacked) {
  for (auto [index, result] :
       llvm::enumerate(results.drop_back(stacked.size())))
    node.setOutput(index, result);
  for (auto [index, result] :
       llvm::zip(stacked, results.take_back(stacked.size())))
    node.setOutput(index, result);
}

namespace {
/// A Scan node, from opset 9 on, or one batch of an older one.
struct Scan {
  proto::GraphProto *body = nullptr;
  Tensors states, inputs;
  Integers axes, directions;
  /// The outputs of the body that are wanted as stacks.
  Integers stacked;
};
} // namespace

static Value takeRow(Emitter &emit, Value tensor, int64_t axis,
                     const Size &row) {
  return emit.squeeze(emit.slice(tensor, axis, row, 1), axis);
}

/// The size that all `tensors` have along their `axes`.
static std::optional<Size> getCommonSize(Node &node, Emitter &emit,
                                         ArrayRef<Value> tensors,
                                         MutableArrayRef<int64_t> axes) {
  std::optional<Size> common;
  for (auto [tensor, axis] : llvm::zip_equal(tensors, axes)) {
    std::optional<int64_t> resolved = node.resolveAxis(axis, getRank(tensor));
    if (!resolved)
      return std::nullopt;
    axis = *resolved;
    Size size = getShape(tensor)[axis];
    if (!common)
      common = size;
    else if (!node.require({SizeCondition::Relation::Equal, *common, size,
                            "its inputs differ in length: {} and {}"}))
      return std::nullopt;
  }
  return common;
}

static std::optional<Tensors> buildScan(Node &node, Emitter &emit,
                                        const Scan &scan, const Size &length) {
  auto step = [&](const Size &trip,
                  ValueRange carried) -> std::optional<LoopStep> {
    Tensors inputs(carried);
    for (auto [input, axis, backwards] :
         llvm::zip_equal(scan.inputs, scan.axes, scan.directions))
      inputs.push_back(
          takeRow(emit, input, axis, backwards ? length - 1 - trip : trip));
    std::optional<Tensors> outputs = node.importGraph(*scan.body, inputs);
    if (!outputs)
      return std::nullopt;
    return LoopStep{.next =
                        Tensors(ArrayRef(*outputs).take_front(carried.size())),
                    .slices = pick(*outputs, scan.stacked)};
  };
  return buildLoop(node, emit,
                   {.limit = length,
                    .initial = scan.states,
                    .changes = &node.getLoopChanges()},
                   step);
}

/// In opset 8, every tensor has a batch axis, and a batch may be shorter than
/// the others. Its stacks are then padded.
static std::optional<Tensors> buildBatchedScan(Node &node, Emitter &emit,
                                               const Scan &scan) {
  Value lengths = node.input(0);
  Tensors all = scan.states;
  all.append(scan.inputs);
  if (lengths)
    all.push_back(lengths);
  Integers batchAxes(all.size(), 0), timeAxes(scan.inputs.size(), 1);
  std::optional<Size> batch = getCommonSize(node, emit, all, batchAxes);
  std::optional<Size> most = getCommonSize(node, emit, scan.inputs, timeAxes);
  if (!batch || !most)
    return std::nullopt;

  auto step = [&](const Size &row, ValueRange) -> std::optional<LoopStep> {
    Scan one = scan;
    for (Value &tensor : llvm::concat<Value>(one.states, one.inputs))
      if (!(tensor = takeRow(emit, tensor, 0, row)))
        return std::nullopt;
    std::optional<Shape> length =
        lengths
            ? node.readSizes(emit.reshape(takeRow(emit, lengths, 0, row), {}))
            : Shape{*most};
    if (!length)
      return std::nullopt;
    std::optional<Tensors> results =
        buildScan(node, emit, one, length->front());
    if (!results)
      return std::nullopt;
    for (Value &stack : llvm::drop_begin(*results, one.states.size())) {
      Shape shape = getShape(stack), low(shape.size(), 0), high = low;
      high.front() = *most - shape.front();
      stack = emit.build<PadOp>(stack, emit.scalar(getElementType(stack), 0),
                                PadMode::Constant, low, high);
    }
    return LoopStep{.slices = *results};
  };
  return buildLoop(node, emit, {.limit = batch}, step);
}

/// A list with a number for each of `count` tensors; zeros if it is absent.
static Integers getList(Node &node, Emitter &emit, StringRef name,
                        size_t count) {
  Integers list = node.getInts(name).value_or(Integers(count, 0));
  if (list.size() != count)
    emit.error() << "'" << name << "' must have " << count << " numbers, not "
                 << list.size();
  list.resize(count);
  return list;
}

/// Moves the first axis of `stack` to `axis`, backwards if asked.
static Value arrangeStack(Node &node, Emitter &emit, Value stack, int64_t axis,
                          bool backwards) {
  std::optional<int64_t> resolved = node.resolveAxis(axis, getRank(stack));
  if (!resolved)
    return {};
  Size length = getShape(stack).front();
  if (backwards)
    stack = emit.slice(stack, 0, length - 1, length, -1);
  return moveAxis(emit, stack, 0, *resolved);
}

Value importScan(Node &node, Emitter &emit) {
  bool isBatched = node.getOpset() < 9;
  ArrayRef<Value> given = node.getInputs();
  given = given.drop_front(isBatched && !given.empty());
  int64_t count = node.getInt("num_scan_inputs").value_or(0);
  if (count < 1 || count > std::ssize(given))
    return emit.refuse("'num_scan_inputs' must be from 1 to " +
                       Twine(given.size()) + ", not " + Twine(count));
  size_t states = given.size() - count;
  Scan scan{getBody(node, emit, "body", 0, states),
            Tensors(given.take_front(states)),
            Tensors(given.drop_front(states)),
            isBatched ? Integers(count, 0)
                      : getList(node, emit, "scan_input_axes", count),
            getList(node, emit,
                    isBatched ? "directions" : "scan_input_directions", count),
            getUsedOutputs(node, states)};
  if (!scan.body || !checkAllGiven(node, emit, isBatched))
    return {};
  if (isBatched) {
    if (std::optional<Tensors> results = buildBatchedScan(node, emit, scan))
      setLoopOutputs(node, *results, scan.stacked);
    return {};
  }

  size_t stacks = scan.body->output_size() - states;
  Integers axes = getList(node, emit, "scan_output_axes", stacks);
  Integers directions = getList(node, emit, "scan_output_directions", stacks);
  std::optional<Size> length =
      getCommonSize(node, emit, scan.inputs, scan.axes);
  std::optional<Tensors> results =
      length ? buildScan(node, emit, scan, *length) : std::nullopt;
  if (!results)
    return {};
  for (auto [stack, output] :
       llvm::zip(llvm::drop_begin(*results, states), scan.stacked))
    stack = arrangeStack(node, emit, stack, axes[output - states],
                         directions[output - states] != 0);
  setLoopOutputs(node, *results, scan.stacked);
  return {};
}

} // namespace rabbet::onnx
