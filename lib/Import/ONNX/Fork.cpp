#include "Fork.h"

#include "Branches.h"
#include "SizeRules.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Each fork within another doubles the work, so later ones take the usual
/// answer untried.
static constexpr size_t maxForks = 256;

/// Whether later nodes would know less of two tensors after a `graph.if`.
static bool isWorthKeepingApart(Value lhs, Value rhs) {
  if (!lhs || !rhs || !haveSameKind(lhs, rhs) || getNarrowType(lhs))
    return true;
  for (Value tensor : {lhs, rhs})
    if (tensor.getDefiningOp<ConstantOp>() || evaluateSizes(tensor))
      return true;
  for (auto [left, right] : llvm::zip(getShape(lhs), getShape(rhs)))
    if (left != right && ((left.isConstant() && left != 1) ||
                          (right.isConstant() && right != 1)))
      return true;
  return false;
}

namespace {
struct Form {
  Form(GraphImporter &importer, const Answer &answer, size_t position)
      : importer(importer, answer), answer(answer.value), position(position) {}

  GraphImporter importer;
  bool answer;
  size_t position;
  Arm arm;
};

class Fork {
public:
  Fork(GraphImporter &importer, Agenda &agenda, size_t &position,
       const Question &question)
      : importer(importer), shared(importer.shared), agenda(agenda),
        position(position), question(question),
        emit(shared.builder, question.location,
             getBroadcastRule(shared.symbols, question.location)),
        usual(importer, {question, question.getUsualAnswer()}, position),
        rare(importer, {question, !usual.answer}, position),
        firstInner(shared.symbols.count()) {}

  LogicalResult run() {
    if (++shared.forks > maxForks)
      return keep(usual, Question::explainFixedRank("a rank"));
    do {
      // If both fail at one node, the usual form's error is the one to report.
      Form &behind = rare.position <= usual.position ? rare : usual;
      std::optional<Failure> invalid = shared.attempts.attempt([&] {
        Symbols::Nesting nesting(shared.symbols, behind.arm.region);
        (void)behind.importer.advance(agenda, behind.position);
      });
      if (shared.attempts.isStopped())
        return failure();
      if (invalid)
        return keep(&behind == &usual ? rare : usual,
                    ", which makes the model invalid (" + invalid->str() + ")");
    } while (rare.position != usual.position || !canEnd());
    return end();
  }

private:
  /// Catches `position` and `live` up with the forms, which are at one node.
  bool canEnd() {
    for (; position < usual.position; ++position)
      llvm::append_range(live, agenda.getNode(position).output());
    llvm::erase_if(live, [&](StringRef name) {
      return !agenda.isReadFrom(position, name) && !agenda.isOutput(name);
    });
    return llvm::none_of(live, [&](StringRef name) {
      return agenda.isReadFrom(position, name) &&
             isWorthKeepingApart(usual.importer.lookUp(name).tensor,
                                 rare.importer.lookUp(name).tensor);
    });
  }

  LogicalResult end() {
    for (StringRef name : live) {
      for (Form *form : {&usual, &rare})
        form->arm.results.push_back(form->importer.lookUp(name));
      if (canJoin(usual.arm.results.back(), rare.arm.results.back(),
                  shared.symbols))
        continue;
      if (!importer.isSubgraph())
        return keepOneRank(name);
      shared.ask(question);
      return failure();
    }
    if (question.condition)
      return join();
    // A form may be valid only because it leaves out more branches.
    return keep(
        weighRefusals(rare.arm) < weighRefusals(usual.arm) ? rare : usual, "");
  }

  /// An output has one rank. If the model does not say which, the user must
  /// hear of the choice before a run is refused.
  LogicalResult keepOneRank(StringRef output) {
    std::string consequence =
        Question::explainFixedRank("the rank of output '" + output + "'");
    size_t forRare = countDeclaredRanks(rare);
    size_t forUsual = countDeclaredRanks(usual);
    if (forRare == forUsual && question.condition)
      emitWarning(question.location)
          << "a run will be refused if " << question.describe(rare.answer)
          << consequence;
    return keep(forRare > forUsual ? rare : usual, consequence);
  }

  /// The outputs that have the rank which the model declares for them.
  size_t countDeclaredRanks(Form &form) {
    return llvm::count_if(
        importer.graph.output(), [&](const proto::ValueInfoProto &output) {
          // Tools write an empty shape for an unknown one, too.
          size_t rank = output.type().tensor_type().shape().dim_size();
          if (rank == 0 || !llvm::is_contained(live, output.name()))
            return false;
          Value tensor = form.importer.lookUp(output.name()).tensor;
          return tensor && getRank(tensor) == rank;
        });
  }

  /// `consequence` says what is wrong with the other answer.
  LogicalResult keep(Form &form, const std::string &consequence) {
    if (question.condition &&
        failed(requireFlag(question.location, emit, shared.symbols,
                           question.condition, form.answer,
                           question.describe(!form.answer) + consequence)))
      return failure();
    inlineArm(shared.builder, form.arm);
    importer.adopt(form.importer);
    position = form.position;
    return success();
  }

  LogicalResult join() {
    Arm &then = (usual.answer ? usual : rare).arm;
    Arm &otherwise = (usual.answer ? rare : usual).arm;
    if (question.formula)
      question.formula->forEachSymbol([&](StringRef symbol) {
        Value isOne = buildIsOne(emit, Size::symbol(symbol));
        if (evaluateSizes(isOne) == Shape{*question.formula})
          restoreSymbol(symbol, then, otherwise);
      });
    std::optional<NamedValues> results =
        joinArms(question.location, emit, shared.symbols, firstInner,
                 question.condition, then, otherwise);
    if (!results)
      return failure();
    for (auto [name, result] : llvm::zip_equal(live, *results))
      importer.define(name, result);
    return success();
  }

  /// `symbol` is 1 in `then`. Where that is all that sets two sizes apart, the
  /// joined result needs no new symbol, and a batch stays the batch.
  void restoreSymbol(StringRef symbol, Arm &then, const Arm &otherwise) {
    auto pin = [&](const Size &size) {
      return size.substitute([&](StringRef name) {
        return name == symbol ? Size(1) : Size::symbol(name);
      });
    };
    Symbols::Nesting nesting(shared.symbols, then.region);
    for (auto [result, other] : llvm::zip(then.results, otherwise.results)) {
      if (!result.tensor)
        continue;
      Shape shape = getShape(result.tensor);
      for (auto [size, general] : llvm::zip(shape, getShape(other.tensor)))
        if (pin(size) == pin(general) &&
            !shared.symbols.hasSymbolSince(general, firstInner))
          size = general;
      if (Value reshaped = emit.reshape(result.tensor, shape))
        result.tensor = reshaped;
    }
  }

  GraphImporter &importer;
  ModelImporter &shared;
  Agenda &agenda;
  size_t &position;
  const Question &question;
  Emitter emit;
  Form usual, rare;
  size_t firstInner;
  /// The names that the forms define, and the rest of the graph needs.
  SmallVector<StringRef> live;
};
} // namespace

LogicalResult importForms(GraphImporter &importer, Agenda &agenda,
                          size_t &position, const Question &question) {
  return Fork(importer, agenda, position, question).run();
}

} // namespace rabbet::onnx
