#include "Question.h"

#include "Branches.h"
#include "GraphImporter.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

Question::Question(const Node &node, size_t number, Value condition,
                   const Twine &ifTrue, const Twine &ifFalse)
    : location(node.getLoc()), condition(condition),
      block(node.getOwner().shared.builder.getBlock()),
      asker(&node.getSource()), number(number), ifTrue(ifTrue.str()),
      ifFalse(ifFalse.str()) {
  if (std::optional<Shape> elements = evaluateSizes(condition))
    formula = elements->front();
}

std::optional<bool> Question::recall(Node &node, Emitter &emit) const {
  if (formula && (formula->isAtMost(0) || Size(1).isAtMost(*formula)))
    return !formula->isAtMost(0);

  std::optional<bool> chosen;
  for (const Answer *answer : node.getOwner().getAnswers()) {
    const Question &other = answer->question;
    bool isSame = other.asker == asker && other.number == number;
    if (!other.condition) {
      if (isSame)
        chosen = answer->value;
    } else if (isSame || other.condition == condition ||
               (formula && other.formula == formula)) {
      return answer->value;
    } else if (formula && other.formula == 1 - *formula) {
      return !answer->value;
    }
  }
  if (chosen &&
      succeeded(requireFlag(
          location, emit, node.getSymbols(), condition, *chosen,
          describe(!*chosen) + explainFixedRank("a rank outside its graph"))))
    node.getOwner().assume({*this, *chosen});
  return chosen;
}

void Question::ask(Node &node) const { node.getOwner().shared.ask(*this); }

void Question::receive(OpBuilder &builder, const Symbols &symbols,
                       size_t firstInner) {
  if (std::exchange(block, builder.getBlock()) == builder.getBlock() ||
      !condition)
    return;
  condition = nullptr;
  if (!formula || symbols.hasSymbolSince(*formula, firstInner))
    return;
  Emitter emit(builder, location);
  condition = buildIsOne(emit, *formula);
  // In a loop that is built anew, the node may have another formula.
  asker = nullptr;
}

bool Question::getUsualAnswer() const {
  constexpr int64_t largeSize = 1 << 16;
  return !formula ||
         formula->substitute([&](StringRef) { return Size(largeSize); }) != 0;
}

std::string Question::explainFixedRank(const Twine &what) {
  return (", which changes " + what +
          " (ranks are fixed while compiling; for such a run, pin what decides "
          "this one with --input-shapes or --constant-inputs)")
      .str();
}

Value buildIsOne(Emitter &emit, const Size &size) {
  return emit.compare(Comparison::Equal, emit.sizes(size, {}), 1);
}

} // namespace rabbet::onnx
