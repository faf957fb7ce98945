// Einstein sums, as matrix products of two operands at a time, from the left.

#include "../OpTable.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// Letters, or for the axes of an ellipsis their negative distance from its
/// end.
using Labels = SmallVector<int>;

namespace {
struct Term {
  Value tensor;
  Labels labels;

  bool has(int label) const { return llvm::is_contained(labels, label); }
  int64_t getAxis(int label) const {
    return llvm::find(labels, label) - labels.begin();
  }
  Shape getSizes(ArrayRef<int> wanted) const {
    Shape shape = getShape(tensor), sizes;
    for (int label : wanted)
      sizes.push_back(has(label) ? shape[getAxis(label)] : 1);
    return sizes;
  }
};
} // namespace

static constexpr StringLiteral ellipsis = "...";

/// Nothing unless `text` is letters and at most one ellipsis.
static std::optional<Labels> parseLabels(StringRef text, int ellipsisRank) {
  auto [before, after] = text.split(ellipsis);
  if (!llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha))
    return std::nullopt;
  Labels labels(before.begin(), before.end());
  if (text.contains(ellipsis))
    llvm::append_range(labels, llvm::seq(-ellipsisRank, 0));
  labels.append(after.begin(), after.end());
  return labels;
}

/// Axes in the order of `labels`, with size 1 for those that it lacks.
static Value arrange(Emitter &emit, const Term &term, ArrayRef<int> labels) {
  Integers order;
  for (int label : labels)
    if (term.has(label))
      order.push_back(term.getAxis(label));
  Value tensor = isIdentityPermutation(order)
                     ? term.tensor
                     : emit.transpose(term.tensor, order);
  return emit.reshape(tensor, term.getSizes(labels));
}

/// Takes the diagonal where a label is repeated.
static void mergeRepeats(Emitter &emit, Term &term) {
  for (size_t axis = term.labels.size(); term.tensor && axis-- > 0;) {
    size_t first = term.getAxis(term.labels[axis]);
    if (first == axis)
      continue;
    Value paired = moveAxis(emit, term.tensor, axis, first + 1);
    Shape shape = getShape(paired);
    Size size = shape[first];
    shape.erase(shape.begin() + first);
    shape[first] = size * size;
    Value diagonal = emit.mul(emit.iota(size, 0, 1), emit.sizes(size + 1, {}));
    term.tensor = gather(emit, emit.reshape(paired, shape), diagonal, first);
    term.labels.erase(term.labels.begin() + axis);
  }
}

/// Gives each label one size, and drops the axes that only broadcast.
static bool agreeOnSizes(Emitter &emit, MutableArrayRef<Term> terms) {
  std::map<int, Size> sizes;
  for (const Term &term : terms)
    for (auto [label, size] : llvm::zip(term.labels, getShape(term.tensor))) {
      Size &known = sizes.try_emplace(label, size).first->second;
      std::optional<Shape> both = emit.unify({Shape{known}, Shape{size}});
      if (!both)
        return false;
      known = both->front();
    }
  for (Term &term : terms) {
    Shape own, agreed;
    Labels kept;
    for (auto [label, size] : llvm::zip(term.labels, getShape(term.tensor)))
      if (size != 1 || sizes[label] == 1) {
        kept.push_back(label);
        own.push_back(size);
        agreed.push_back(sizes[label]);
      }
    term = {emit.broadcast(emit.reshape(term.tensor, own), agreed), kept};
    if (!term.tensor)
      return false;
  }
  return true;
}

static Term sumOut(Emitter &emit, const Term &term,
                   function_ref<bool(int)> isNeeded) {
  Labels kept;
  Integers axes;
  for (int label : term.labels) {
    if (isNeeded(label))
      kept.push_back(label);
    else
      axes.push_back(term.getAxis(label));
  }
  if (axes.empty())
    return term;
  Value sum = emit.reduce(emit.widen(term.tensor), Reduction::Sum, axes);
  return {emit.squeeze(emit.castLike(sum, term.tensor), axes), kept};
}

static Term contract(Emitter &emit, const Term &lhs, const Term &rhs,
                     function_ref<bool(int)> isNeeded) {
  Labels batch, rows, depth, columns;
  for (int label : lhs.labels)
    (!rhs.has(label) ? rows : isNeeded(label) ? batch : depth).push_back(label);
  for (int label : rhs.labels)
    if (!lhs.has(label))
      columns.push_back(label);
  auto chain = [&](const Labels &first, const Labels &second) {
    return llvm::to_vector_of<int>(
        llvm::concat<const int>(std::as_const(batch), first, second));
  };
  Labels labels = chain(rows, columns);
  if (depth.empty()) {
    Value left = arrange(emit, lhs, labels);
    return {emit.mul(left, arrange(emit, rhs, labels)), labels};
  }

  auto asMatrices = [&](const Term &term, const Labels &down,
                        const Labels &across) {
    Shape shape = term.getSizes(batch);
    shape.append(
        {product(term.getSizes(down)), product(term.getSizes(across))});
    return emit.reshape(arrange(emit, term, chain(down, across)), shape);
  };
  Value left = asMatrices(lhs, rows, depth);
  Value result = multiplyMatrices(emit, left, asMatrices(rhs, depth, columns));
  Shape shape = lhs.getSizes(chain(rows, {}));
  shape.append(rhs.getSizes(columns));
  return {emit.reshape(result, shape), labels};
}

static std::optional<SmallVector<Term, 0>> readTerms(Node &node, Emitter &emit,
                                                     StringRef text) {
  SmallVector<StringRef> parts;
  text.split(parts, ',');
  if (parts.size() != node.getInputs().size()) {
    emit.error() << "the equation has " << parts.size() << " terms for "
                 << node.getInputs().size() << " inputs";
    return std::nullopt;
  }
  SmallVector<Term, 0> terms;
  for (auto [index, part, input] : llvm::enumerate(parts, node.getInputs())) {
    int unnamed =
        static_cast<int>(getRank(input) - llvm::count_if(part, llvm::isAlpha));
    std::optional<Labels> labels = parseLabels(part, std::max(unnamed, 0));
    if (!labels || labels->size() != getRank(input)) {
      emit.error() << "the term '" << part << "' does not fit "
                   << node.quoteInput(index) << ", which has the shape "
                   << toString(getShape(input));
      return std::nullopt;
    }
    terms.push_back({input, *labels});
  }
  return terms;
}

/// Without `text`: the ellipsis, then the letters that occur once, in order.
static std::optional<Labels> readResult(Emitter &emit, ArrayRef<Term> terms,
                                        std::optional<StringRef> text) {
  std::map<int, int> counts;
  for (const Term &term : terms)
    for (int label : term.labels)
      ++counts[label];
  if (!text) {
    Labels labels;
    for (auto [label, count] : counts)
      if (label < 0 || count == 1)
        labels.push_back(label);
    return labels;
  }
  int lowest = counts.empty() ? 0 : std::min(counts.begin()->first, 0);
  std::optional<Labels> labels = parseLabels(*text, -lowest);
  if (labels &&
      llvm::all_of(*labels, [&](int label) { return counts.erase(label); }))
    return labels;
  emit.error() << "the result '" << *text
               << "' must be distinct letters of the inputs' terms";
  return std::nullopt;
}

static Value importEinsum(Node &node, Emitter &emit) {
  std::optional<StringRef> given = node.getString("equation");
  if (!given)
    return emit.refuse("the attribute 'equation' is missing");
  std::string equation = given->str();
  std::erase(equation, ' ');
  auto [operands, output] = StringRef(equation).split("->");
  auto terms = readTerms(node, emit, operands);
  if (!terms)
    return {};
  std::optional<Labels> wanted = readResult(
      emit, *terms,
      operands.size() < equation.size() ? std::optional(output) : std::nullopt);
  if (!wanted || !agreeOnSizes(emit, *terms))
    return {};

  Term result;
  for (size_t index = 0; index < terms->size(); ++index) {
    auto isNeededLater = [&](int label) {
      return llvm::is_contained(*wanted, label) ||
             llvm::any_of(llvm::drop_begin(*terms, index + 1),
                          [&](const Term &later) { return later.has(label); });
    };
    Term next = (*terms)[index];
    mergeRepeats(emit, next);
    next = sumOut(emit, next, [&](int label) {
      return result.has(label) || isNeededLater(label);
    });
    result = result.tensor && next.tensor
                 ? contract(emit, result, next, isNeededLater)
                 : next;
    if (!result.tensor)
      return {};
  }
  return arrange(emit, result, *wanted);
}

ArrayRef<OpImporter> getEinsumOps() {
  static constexpr OpImporter ops[] = {
      {"Einsum", 1, OpImporter::variadic, Takes::Numbers, importEinsum},
  };
  return ops;
}

} // namespace rabbet::onnx
