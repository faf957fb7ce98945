// Ops that run graphs of their own.

#include "ControlFlow.h"

#include "../Branches.h"
#include "../GraphImporter.h"
#include "../OpTable.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

Integers getUsedOutputs(Node &node, size_t first) {
  Integers used;
  for (size_t index = first; index < node.getNumOutputs(); ++index)
    if (node.isOutputUsed(index))
      used.push_back(static_cast<int64_t>(index));
  return used;
}

proto::GraphProto *getBody(Node &node, Emitter &emit, StringRef name,
                           size_t extra, size_t carried) {
  proto::GraphProto *graph = node.getGraph(name);
  size_t wanted = extra + std::max(node.getNumOutputs(), carried);
  if (!graph || static_cast<size_t>(graph->output_size()) >= wanted)
    return graph;
  emit.error() << "its " << name << " must have " << wanted << " outputs, not "
               << graph->output_size();
  return nullptr;
}

bool checkAllGiven(Node &node, Emitter &emit, size_t first) {
  for (size_t index = first; index < node.getInputs().size(); ++index)
    if (!node.hasInput(index))
      return static_cast<bool>(
          emit.refuse("input " + Twine(index) + " is missing"));
  return true;
}

static StringRef getBranchName(bool answer) {
  return answer ? "then_branch" : "else_branch";
}

namespace {
class IfImporter {
public:
  IfImporter(Node &node, Emitter &emit, proto::GraphProto &then,
             proto::GraphProto &otherwise)
      : node(node), emit(emit), symbols(node.getSymbols()),
        graphs{&otherwise, &then}, used(getUsedOutputs(node, 0)),
        question(node, 0, node.input(0), "it takes its then_branch",
                 "it takes its else_branch") {}

  void run() {
    std::optional<bool> known = question.recall(node, emit);
    if (std::optional<NamedValues> results =
            known ? importBranch(*known) : importBoth())
      for (auto [index, result] : llvm::zip_equal(used, *results))
        node.setNamedOutput(index, result);
  }

private:
  std::optional<NamedValues> importBranch(bool answer) {
    Answer taken{question, answer};
    std::optional<NamedValues> outputs = node.getOwner().importSubgraph(
        *graphs[answer], {}, node.getLoc(), &taken);
    if (!outputs)
      return std::nullopt;
    return NamedValues(llvm::map_range(
        used, [&](int64_t index) { return (*outputs)[index]; }));
  }

  std::optional<NamedValues> importBoth() {
    Attempts &attempts = node.getOwner().shared.attempts;
    size_t firstInner = symbols.count();
    Arm arms[2];
    std::optional<Failure> failures[2];
    for (bool answer : {true, false}) {
      failures[answer] = attempts.attempt([&] {
        Symbols::Nesting nesting(symbols, arms[answer].region);
        arms[answer].results = importBranch(answer).value_or(NamedValues());
      });
      if (attempts.isStopped())
        return std::nullopt;
    }
    auto &[otherwise, then] = arms;
    auto &[elseFailure, thenFailure] = failures;
    if (thenFailure && elseFailure) {
      thenFailure->report();
      return std::nullopt;
    }
    if (thenFailure)
      return keep(false, otherwise, *thenFailure);
    if (elseFailure)
      return keep(true, then, *elseFailure);
    if (!checkJoinable(then, otherwise))
      return std::nullopt;
    return joinArms(node.getLoc(), emit, symbols, firstInner,
                    question.condition, then, otherwise);
  }

  /// Leaves out the other branch, which has that `failure`.
  std::optional<NamedValues> keep(bool answer, Arm &arm,
                                  const Failure &failure) {
    std::string cause = failure.str();
    if (failed(requireFlag(node.getLoc(), emit, symbols, question.condition,
                           answer,
                           question.describe(!answer) +
                               ", which could not be compiled (" + cause + ")",
                           "a run that takes its " + getBranchName(!answer) +
                               " will fail: " + cause)))
      return std::nullopt;
    node.getOwner().assume({question, answer});
    inlineArm(emit.getBuilder(), arm);
    return arm.results;
  }

  /// Results may differ in rank, and then the question is asked.
  bool checkJoinable(const Arm &then, const Arm &otherwise) {
    bool isJoinable = true;
    for (auto [first, second] :
         llvm::zip_equal(then.results, otherwise.results)) {
      if (!first.tensor != !second.tensor ||
          (first.tensor &&
           getElementType(first.tensor) != getElementType(second.tensor))) {
        emit.error() << "its branches must agree in type, but give "
                     << describe(first) << " and " << describe(second);
        return false;
      }
      isJoinable &= canJoin(first, second, symbols);
    }
    if (!isJoinable)
      question.ask(node);
    return isJoinable;
  }

  Node &node;
  Emitter &emit;
  Symbols &symbols;
  /// By the answer that takes each.
  std::array<proto::GraphProto *, 2> graphs;
  Integers used;
  Question question;
};
} // namespace

static Value importIf(Node &node, Emitter &emit) {
  proto::GraphProto *then = getBody(node, emit, getBranchName(true), 0, 0);
  proto::GraphProto *otherwise =
      getBody(node, emit, getBranchName(false), 0, 0);
  if (then && otherwise && toFlag(emit, node.input(0)))
    IfImporter(node, emit, *then, *otherwise).run();
  return {};
}

/// Whether a Loop's body gives its carried tensor `index` back as it came.
static bool passesOn(const proto::GraphProto &body, int index) {
  if (index + 2 >= body.input_size())
    return false;
  StringRef name = body.output(index + 1).name();
  for (const proto::NodeProto &node : llvm::reverse(body.node()))
    if (node.op_type() == "Identity" && node.domain().empty() &&
        node.input_size() == 1 && node.output_size() == 1 &&
        node.output(0) == name)
      name = node.input(0);
  return name == body.input(index + 2).name();
}

namespace {
/// Assumes that each carried sequence keeps the form in which it starts, and
/// builds the loop anew whenever the body shows that it does not.
class LoopImporter {
public:
  LoopImporter(Node &node, Emitter &emit, proto::GraphProto &body,
               ArrayRef<NamedValue> initial)
      : node(node), emit(emit), body(body), initial(initial),
        passages(initial.begin(), initial.end()),
        stacked(getUsedOutputs(node, initial.size())),
        firstInner(node.getSymbols().count()) {}

  void run(Loop loop) {
    // What it remembers is by the place among the tensors, which may shift.
    bool hasSequences =
        !llvm::all_of(initial, std::mem_fn(&NamedValue::tensor));
    loop.changes = hasSequences ? nullptr : &node.getLoopChanges();
    std::optional<Tensors> results;
    do {
      if (hasSequences &&
          failed(node.getOwner().shared.attempts.countRetry(node.getLoc())))
        return;
      isWidened = false;
      loop.initial = split(initial);
      results = buildLoop(node, emit, loop,
                          [&](const Size &trip, ValueRange carried) {
                            return importTrip(trip, Tensors(carried));
                          });
    } while (isWidened);
    if (!results)
      return;
    ArrayRef<Value> rest = *results;
    for (auto [index, passage] : llvm::enumerate(passages))
      node.setNamedOutput(index, passage.restore(rest));
    for (auto [index, stack] : llvm::zip_equal(stacked, rest))
      node.setOutput(index, stack);
  }

private:
  Tensors split(ArrayRef<NamedValue> carried) {
    Tensors tensors;
    for (auto [passage, value] : llvm::zip_equal(passages, carried))
      passage.split(emit, value, tensors);
    return tensors;
  }

  /// Some exporters make lists of the first two, and their bodies rely on it.
  Shape getDeclaredShape(int input) const {
    return Shape(input < body.input_size()
                     ? body.input(input).type().tensor_type().shape().dim_size()
                     : 0,
                 1);
  }

  std::optional<LoopStep> importTrip(const Size &trip,
                                     ArrayRef<Value> carried) {
    Value goesOn = emit.scalar(emit.getBuilder().getI1Type(), 1);
    NamedValues inputs{{.tensor = emit.sizes(trip, getDeclaredShape(0))},
                       {.tensor = emit.reshape(goesOn, getDeclaredShape(1))}};
    // From outside, a constant is known to be one while the body is built.
    for (int index = 0; index < std::ssize(initial); ++index) {
      NamedValue present = passages[index].restore(carried);
      inputs.push_back(passesOn(body, index) ? initial[index] : present);
    }
    std::optional<NamedValues> outputs =
        node.getOwner().importSubgraph(body, inputs, node.getLoc());
    if (!outputs)
      return std::nullopt;
    ArrayRef<NamedValue> next = ArrayRef(*outputs).slice(1, initial.size());
    if (!admit(next))
      return std::nullopt;

    LoopStep step{.condition = getTensor(*outputs, 0), .next = split(next)};
    for (int64_t index : stacked)
      step.slices.push_back(getTensor(*outputs, index + 1));
    return step.condition ? std::optional(step) : std::nullopt;
  }

  Value getTensor(ArrayRef<NamedValue> outputs, int64_t index) const {
    if (outputs[index].tensor)
      return outputs[index].tensor;
    return emit.refuse("its body's output '" +
                       body.output(static_cast<int>(index)).name() +
                       "' must be a tensor");
  }

  /// Whether all of `next` fit as the loop was built.
  bool admit(ArrayRef<NamedValue> next) {
    bool widens = false;
    for (auto [passage, first, value] :
         llvm::zip_equal(passages, initial, next)) {
      Passage::Fit fit = passage.admit(value, node.getSymbols(), firstInner);
      if (fit == Passage::Fit::Never) {
        emit.error() << "what it carries must keep one type and rank, but "
                     << describe(first) << " becomes " << describe(value);
        return false;
      }
      widens |= fit == Passage::Fit::Widened;
    }
    isWidened = widens;
    return !widens;
  }

  Node &node;
  Emitter &emit;
  proto::GraphProto &body;
  ArrayRef<NamedValue> initial;
  std::vector<Passage> passages;
  /// The outputs that are wanted as stacks.
  Integers stacked;
  size_t firstInner;
  bool isWidened = false;
};
} // namespace

/// As in ONNX Runtime, the body's condition counts even if the node has none.
static Value importLoop(Node &node, Emitter &emit) {
  ArrayRef<NamedValue> initial = node.getNamedInputs();
  initial = initial.drop_front(std::min<size_t>(initial.size(), 2));
  proto::GraphProto *body = getBody(node, emit, "body", 1, initial.size());
  if (!body || !checkAllGiven(node, emit, 2))
    return {};
  if (node.sequence(0) || node.sequence(1))
    return emit.refuse("its trip count and its condition must be tensors");
  Loop loop{.condition = node.input(1)};
  if (node.input(0)) {
    std::optional<Shape> limit = node.getSizesInput(0);
    if (!limit)
      return {};
    if (limit->size() != 1)
      return emit.refuse("its trip count must be one number, not " +
                         Twine(limit->size()));
    loop.limit = limit->front();
  }
  LoopImporter(node, emit, *body, initial).run(loop);
  return {};
}

ArrayRef<OpImporter> getControlFlowOps() {
  // Unlike `variadic`, this lets the first inputs be left out.
  constexpr size_t any = OpImporter::variadic - 1;
  static constexpr OpImporter ops[] = {
      {"If", 1, 1, Takes::Booleans, importIf},
      {"Loop", 0, any, Takes::Integers, importLoop, /*takesSequences=*/true},
      {"Scan", 0, any, Takes::Anything, importScan},
  };
  return ops;
}

} // namespace rabbet::onnx
