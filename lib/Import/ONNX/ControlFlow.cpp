#include "ControlFlow.h"

#include "Appends.h"
#include "Symbols.h"
#include "rabbet/Dialect/Graph/IR/SizeValues.h"

#include <map>

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

static bool areBuilt(const std::optional<Tensors> &tensors) {
  return tensors && !llvm::is_contained(*tensors, Value());
}

std::string describe(Value tensor) {
  return getTypeName(getElementType(tensor)) + " " + toString(getShape(tensor));
}

bool haveSameKind(Value lhs, Value rhs) {
  return getElementType(lhs) == getElementType(rhs) &&
         getRank(lhs) == getRank(rhs);
}

Value toFlag(Emitter &emit, Value condition) {
  if (!condition)
    return {};
  Size count = product(getShape(condition));
  if (!getElementType(condition).isInteger(1) ||
      (count.isConstant() && count != 1))
    return emit.refuse("a condition must be one boolean, not " +
                       describe(condition));
  return emit.reshape(condition, {});
}

std::optional<bool> getKnownFlag(Value flag) {
  std::optional<Shape> value = evaluateSizes(flag);
  if (!value || !value->front().isConstant())
    return std::nullopt;
  return value->front() != 0;
}

Size SymbolsByKey::get(const std::string &key) {
  auto [entry, isNew] = known.try_emplace(key);
  if (isNew)
    entry->second = symbols.invent(node, "size");
  return entry->second;
}

/// The sizes of all `tensors`, in one list.
static Shape getAllSizes(ValueRange tensors) {
  Shape sizes;
  for (Value tensor : tensors)
    sizes.append(getShape(tensor));
  return sizes;
}

namespace {
/// Assumes that no carried size changes, and builds the body until it finds no
/// more that do. Sizes that start equal and change alike share a symbol.
class LoopBuilder {
public:
  LoopBuilder(Node &node, Emitter &emit, const Loop &loop)
      : node(node), emit(emit), symbols(node.getSymbols()), loop(loop),
        initialSizes(getAllSizes(loop.initial)),
        classes(loop.changes ? *loop.changes : ownClasses) {
    classes.resize(initialSizes.size());
    // What starts empty is there to grow, and the body may need it to.
    for (auto [sizeClass, size] : llvm::zip(classes, initialSizes))
      if (size == 0 && sizeClass == 0)
        sizeClass = SIZE_MAX;
    splitClasses(initialSizes);
  }

  std::optional<Tensors> build(LoopBody body) {
    Size trip = symbols.invent(node.getLoc(), "trips");
    size_t firstInner = symbols.count() - 1;
    while (true) {
      auto region = std::make_unique<Region>();
      std::optional<LoopStep> step = buildBody(*region, trip, body);
      if (!step)
        return std::nullopt;
      if (!findChanges(getAllSizes(region->getArguments()),
                       getAllSizes(step->next)))
        return finish(*region, *step, trip, firstInner);
    }
  }

private:
  /// Parts the members of a class that differ in `sizes`.
  void splitClasses(const Shape &sizes) {
    std::map<std::pair<size_t, std::string>, size_t> numbers;
    for (auto [sizeClass, size] : llvm::zip(classes, sizes))
      if (sizeClass != 0)
        sizeClass =
            numbers.try_emplace({sizeClass, size.str()}, numbers.size() + 1)
                .first->second;
  }

  bool findChanges(const Shape &present, const Shape &next) {
    std::vector<size_t> before = classes;
    for (auto [sizeClass, size, nextSize] : llvm::zip(classes, present, next))
      if (sizeClass == 0 && size != nextSize)
        sizeClass = SIZE_MAX;
    splitClasses(initialSizes);
    splitClasses(next);
    return classes != before;
  }

  std::optional<LoopStep> buildBody(Region &region, const Size &trip,
                                    LoopBody body) {
    Symbols::Nesting nesting(symbols, region);
    SymbolsByKey changing(symbols, node.getLoc());
    size_t index = 0;
    for (Value tensor : loop.initial) {
      Shape shape = getShape(tensor);
      for (Size &size : shape)
        if (size_t sizeClass = classes[index++])
          size = changing.get(std::to_string(sizeClass));
      region.addArgument(getTensorType(shape, getElementType(tensor)),
                         node.getLoc());
    }
    symbols.openTrips.push_back(trip);
    std::optional<LoopStep> step = body(trip, region.getArguments());
    symbols.openTrips.pop_back();
    if (!step || !areBuilt(step->next) || !areBuilt(step->slices))
      return std::nullopt;
    if (step->condition && !(step->condition = toFlag(emit, step->condition)))
      return std::nullopt;
    for (auto [first, next] : llvm::zip_equal(loop.initial, step->next)) {
      if (haveSameKind(first, next))
        continue;
      emit.error() << "a carried tensor must keep its type and rank, but "
                   << describe(first) << " becomes " << describe(next);
      return std::nullopt;
    }
    return step;
  }

  /// Lets the body read what it passes on unchanged from outside, where a
  /// weight is known to be one. Gives those tensors, and null for the others.
  Tensors dropUnchanged(Block &block, LoopStep &step, Tensors &initial) {
    Tensors unchanged(initial.size());
    for (size_t index = initial.size(); index-- > 0;) {
      Value argument = block.getArgument(index);
      if ((step.next[index] != argument &&
           step.next[index] != initial[index]) ||
          argument.getType() != initial[index].getType())
        continue;
      unchanged[index] = initial[index];
      argument.replaceAllUsesWith(initial[index]);
      for (Value &yielded : llvm::concat<Value>(
               step.next, step.slices, MutableArrayRef(step.condition)))
        if (yielded == argument)
          yielded = initial[index];
      block.eraseArgument(index);
      step.next.erase(step.next.begin() + index);
      initial.erase(initial.begin() + index);
    }
    return unchanged;
  }

  /// Turns each carried tensor that the body only appends to into one more
  /// slice. Gives their indices, in the order of those slices.
  SmallVector<size_t> stackAppends(Block &block, LoopStep &step,
                                   Tensors &initial, const Size &trip,
                                   size_t firstInner) {
    SmallVector<size_t> indices;
    for (size_t index = initial.size(); index-- > 0;) {
      Value rows = takeAppendedRows(block, step, index, symbols, firstInner);
      if (!rows)
        continue;
      Size symbol = getShape(block.getArgument(index)).front();
      Size length =
          getShape(initial[index]).front() + trip * getShape(rows).front();
      indices.push_back(index);
      step.slices.push_back(rows);
      block.eraseArgument(index);
      step.next.erase(step.next.begin() + index);
      initial.erase(initial.begin() + index);
      // The body may still need the length so far.
      if (llvm::is_contained(getAllSizes(block.getArguments()), symbol))
        continue;
      OpBuilder start(node.getLoc().getContext());
      start.setInsertionPointToStart(&block);
      BindOp::create(start, node.getLoc(),
                     Emitter(start, node.getLoc()).sizes(length, {}),
                     Shape{symbol});
    }
    return indices;
  }

  std::optional<Tensors> finish(Region &region, LoopStep step, const Size &trip,
                                size_t firstInner) {
    Value first = toFlag(emit, loop.condition);
    if (loop.condition && !first)
      return std::nullopt;
    auto mayStop = [](Value flag) {
      return flag && getKnownFlag(flag) != true;
    };
    if (!loop.limit && !mayStop(step.condition)) {
      emit.error() << "it would never end: it has no trip count, and its "
                      "body's condition is always true";
      return std::nullopt;
    }
    OpBuilder &builder = emit.getBuilder();
    if (!mayStop(first) && !mayStop(step.condition)) {
      first = step.condition = nullptr;
    } else {
      Value always = emit.scalar(builder.getI1Type(), 1);
      first = first ? first : always;
      step.condition = step.condition ? step.condition : always;
    }

    Tensors initial = loop.initial;
    Tensors results = dropUnchanged(region.front(), step, initial);
    Tensors changing = initial;
    size_t ownSlices = step.slices.size();
    SmallVector<size_t> appended =
        stackAppends(region.front(), step, initial, trip, firstInner);
    SmallVector<Type> types(region.getArgumentTypes());
    SymbolsByKey outer(symbols, node.getLoc());
    for (Value slice : step.slices) {
      Shape shape{first ? trip : Size::max(loop.limit.value_or(0), 0)};
      for (const Size &size : getShape(slice))
        shape.push_back(symbols.hasSymbolSince(size, firstInner)
                            ? outer.get(size.str())
                            : size);
      types.push_back(getTensorType(shape, getElementType(slice)));
      if (failed(verifyTensorType(types.back(), [&] { return emit.error(); })))
        return std::nullopt;
    }

    Tensors yielded(first ? 1 : 0, step.condition);
    yielded.append(step.next);
    yielded.append(step.slices);
    auto end = OpBuilder(builder.getContext());
    end.setInsertionPointToEnd(&region.front());
    YieldOp::create(end, node.getLoc(), yielded);
    auto op = LoopOp::create(
        builder, node.getLoc(), types, trip.getSymbol().value_or(""),
        loop.limit ? SizesAttr::get(builder.getContext(), *loop.limit)
                   : SizesAttr(),
        first, initial);
    op.getRegion().takeBody(region);

    Tensors given(op.getResults().drop_back(appended.size()));
    Tensors stacks(op.getResults().take_back(appended.size()));
    for (size_t index : llvm::reverse(appended))
      given.insert(given.begin() + index,
                   appendStack(emit, changing[index], stacks.pop_back_val()));
    if (!areBuilt(given))
      return std::nullopt;
    results.resize(results.size() + ownSlices);
    unsigned next = 0;
    for (Value &result : results)
      if (!result)
        result = given[next++];
    return results;
  }

  Node &node;
  Emitter &emit;
  Symbols &symbols;
  const Loop &loop;
  Shape initialSizes;
  /// For each of those: 0 if it never changes, or else which symbol it takes.
  std::vector<size_t> ownClasses, &classes;
};
} // namespace

std::optional<Tensors> buildLoop(Node &node, Emitter &emit, const Loop &loop,
                                 LoopBody body) {
  if (!areBuilt(loop.initial))
    return std::nullopt;
  return LoopBuilder(node, emit, loop).build(body);
}

} // namespace rabbet::onnx
