#include "SizeRules.h"

#include "rabbet/Dialect/Graph/IR/SizeValues.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"

#include <numeric>
#include <set>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

bool hasLayers(const proto::GraphProto &graph) {
  // Quantised and fused ops have these in their names too.
  static constexpr StringLiteral kinds[] = {
      "Attention", "Conv", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN"};
  return llvm::any_of(graph.node(), [](const proto::NodeProto &node) {
    auto isKind = [&](StringRef kind) {
      return StringRef(node.op_type()).contains(kind);
    };
    auto holdsLayers = [](const proto::AttributeProto &attribute) {
      return attribute.has_g() && hasLayers(attribute.g());
    };
    return llvm::any_of(kinds, isKind) ||
           llvm::any_of(node.attribute(), holdsLayers);
  });
}

static std::set<std::string> getSymbols(ArrayRef<Size> sizes) {
  std::set<std::string> names;
  for (const Size &size : sizes)
    size.forEachSymbol([&](StringRef name) { names.emplace(name); });
  return names;
}

/// Each rule repeats its operands, so sizes would double in length with every
/// node. A symbol ends that, but also ends regions and hides what is equal.
static Size limitLength(Symbols &symbols, Location node, const Size &size) {
  constexpr size_t maxLength = 400;
  return symbols.isCounted(size) || size.str().size() > maxLength
             ? symbols.abbreviate(node, size)
             : size;
}

//===----------------------------------------------------------------------===//
// Broadcasting
//===----------------------------------------------------------------------===//

static bool isNeverOne(const Size &size) {
  int64_t step = 0;
  for (const Size::Term &term : size.getTerms())
    step = std::gcd(step, term.coefficient);
  return (step > 1 && llvm::mod(size.getOffset(), step) != 1) ||
         Size(2).isAtMost(size);
}

/// Goes further than `Size::isAtMost` by first trying both sides of each min
/// that is added and each max that is subtracted, as a slice's clamped bounds
/// need.
static bool isNonNegative(const Size &size, int depth = 4) {
  if (Size(0).isAtMost(size))
    return true;
  for (const Size::Term &term : size.getTerms()) {
    using Kind = Size::Atom::Kind;
    const Size::Atom &atom = *term.factors.front();
    if (depth == 0 || term.factors.size() != 1 ||
        atom.kind != (term.coefficient > 0 ? Kind::Min : Kind::Max))
      continue;
    Size whole = atom.kind == Kind::Min ? Size::min(atom.lhs, atom.rhs)
                                        : Size::max(atom.lhs, atom.rhs);
    auto holdsWith = [&](const Size &side) {
      return isNonNegative(size + (side - whole) * term.coefficient, depth - 1);
    };
    return holdsWith(atom.lhs) && holdsWith(atom.rhs);
  }
  return false;
}

/// Whichever of the two is what they broadcast to, if that is known.
static std::optional<Size> chooseSize(const Symbols &symbols, Size lhs,
                                      Size rhs) {
  bool isOrdered = isNonNegative(lhs - rhs);
  if (!isOrdered && isNonNegative(rhs - lhs)) {
    std::swap(lhs, rhs);
    isOrdered = true;
  }
  if (isNeverOne(lhs))
    return lhs;
  if (isNeverOne(rhs))
    return rhs;
  if (!isOrdered)
    return std::nullopt;
  // The greater gives way only if it is 1 and the other is 0, as a slice past
  // the end of a table of positions is.
  bool isAssumed =
      symbols.mayAssume && !symbols.isCounted(lhs) && !symbols.isCounted(rhs);
  if (isAssumed || isNonNegative(rhs - Size::min(lhs, 1)))
    return lhs;
  return std::nullopt;
}

static Size broadcastSizes(Symbols &symbols, Location node, const Size &lhs,
                           const Size &rhs) {
  if (lhs == rhs)
    return lhs;
  // Order and repeats do not matter, so a mask changes a size only in the first
  // layer that applies it.
  auto getParts = [&](const Size &size) {
    Shape parts = symbols.broadcastParts.lookup(size.str());
    return parts.empty() ? Shape{size} : parts;
  };
  Shape left = getParts(lhs), right = getParts(rhs), parts = left;
  for (const Size &part : right)
    if (!llvm::is_contained(parts, part))
      parts.push_back(part);
  if (parts.size() == left.size())
    return lhs;
  if (parts.size() == right.size())
    return rhs;
  if (std::optional<Size> chosen = chooseSize(symbols, lhs, rhs))
    return *chosen;

  llvm::sort(parts, [](const Size &first, const Size &second) {
    return first.str() < second.str();
  });
  Size common = getCommonSize(parts);
  Size size = limitLength(symbols, node, common);
  // A symbol that has dropped out may not be defined where `size` is next met.
  if (getSymbols(common) == getSymbols(parts))
    symbols.broadcastParts[size.str()] = parts;
  return size;
}

Emitter::BroadcastRule getBroadcastRule(Symbols &symbols, Location node) {
  return [&symbols, node](const Size &lhs, const Size &rhs) {
    return broadcastSizes(symbols, node, lhs, rhs);
  };
}

//===----------------------------------------------------------------------===//
// Zeros in a Reshape
//===----------------------------------------------------------------------===//

/// Whether `other` is 0 whenever `size` is, by trying each symbol as the 0.
static bool vanishesWith(const Size &other, const Size &size, int &budget) {
  if (other == 0 || other == size || Size(1).isAtMost(size))
    return true;
  auto raise = [](StringRef name) { return Size::symbol(name) + 1; };
  if (--budget < 0 || !Size(1).isAtMost(size.substitute(raise)))
    return false;
  return llvm::all_of(getSymbols(size), [&](StringRef zero) {
    auto clear = [&](StringRef name) {
      return name == zero ? 0 : Size::symbol(name);
    };
    return vanishesWith(other.substitute(clear), size.substitute(clear),
                        budget);
  });
}

bool resolveZero(Node &node, ArrayRef<Size> input, size_t axis, Size &size) {
  using Relation = SizeCondition::Relation;
  if (size.isConstant() || (axis < input.size() && input[axis] == size))
    return true;
  // Otherwise it may yet be the -1.
  bool isLength = llvm::is_contained(input, size) || Size(0).isAtMost(size);
  Size magnitude = isLength ? size : Size::max(size, size * -1);
  std::string zero = "the new size of axis " + std::to_string(axis) + " is 0";
  if (axis >= input.size())
    return node.require({Relation::AtMost, 1, magnitude,
                         zero + ", which copies a size that the input lacks"});

  const Size &copied = input[axis];
  int budget = 32;
  if (vanishesWith(copied, size, budget))
    return true;
  Symbols &symbols = node.getSymbols();
  if (symbols.mayAssume && !symbols.isCounted(size) &&
      std::ranges::includes(getSymbols(input), getSymbols(size)))
    return node.require(
        {Relation::AtMost, Size::min(copied, 1), magnitude,
         zero + ", which would copy another from " + toString(input) +
             "; if that is meant, pin the sizes with --input-shapes"});
  Size replacement = copied * (1 - Size::min(magnitude, 1));
  size = isLength
             ? limitLength(symbols, node.getLoc(), Size::max(size, replacement))
             : size + replacement;
  return true;
}

} // namespace rabbet::onnx
