#include "rabbet/Dialect/Graph/IR/ControlFlow.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace rabbet::graph {

using Shapes = SmallVector<Shape>;

SmallVector<Block *> getControlBlocks(Operation *function) {
  SmallVector<Block *> blocks;
  function->walk([&](Block *block) {
    if (!isa<GroupOp>(block->getParentOp()))
      blocks.push_back(block);
  });
  return blocks;
}

static Shapes getShapes(ValueRange tensors) {
  return Shapes(
      llvm::map_range(tensors, [](Value tensor) { return getShape(tensor); }));
}

static OperandRange getYielded(Region &region) {
  return region.front().back().getOperands();
}

/// The symbols in `declared` where one of the `sources` has another size.
/// Nothing unless each is a lone symbol, with one size in each source.
static std::optional<SmallVector<DefinedSize>>
findDefinitions(const Shapes &declared, ArrayRef<Shapes> sources) {
  SmallVector<DefinedSize> defined;
  llvm::StringMap<Shape> meanings;
  for (auto [tensor, shape] : llvm::enumerate(declared)) {
    for (auto [axis, size] : llvm::enumerate(shape)) {
      Shape given;
      for (const Shapes &source : sources)
        given.push_back(source[tensor][axis]);
      if (llvm::count(given, size) == std::ssize(given))
        continue;
      std::optional<StringRef> symbol = size.getSymbol();
      if (!symbol)
        return std::nullopt;
      auto [meaning, isNew] = meanings.try_emplace(*symbol, given);
      if (meaning->second != given)
        return std::nullopt;
      if (isNew)
        defined.push_back({symbol->str(), tensor, axis});
    }
  }
  return defined;
}

/// Checks that `given` have the element types of `declared`, and their ranks
/// less `extraAxes`.
static LogicalResult verifyKinds(Operation *op, StringRef what,
                                 ValueRange given, TypeRange declared,
                                 int64_t extraAxes = 0) {
  if (given.size() != declared.size())
    return op->emitOpError("needs ")
           << declared.size() << " " << what << ", not " << given.size();
  auto emitError = [&] { return op->emitOpError(); };
  for (auto [type, wanted] : llvm::zip(given.getTypes(), declared)) {
    if (failed(verifyTensorType(type, emitError)) ||
        failed(verifyTensorType(wanted, emitError)))
      return failure();
    if (getElementTypeOrSelf(type) != getElementTypeOrSelf(wanted) ||
        cast<ShapedType>(type).getRank() + extraAxes !=
            cast<ShapedType>(wanted).getRank())
      return op->emitOpError("has ") << type << " among its " << what
                                     << ", which does not fit " << wanted;
  }
  return success();
}

static LogicalResult verifyYields(Operation *op) {
  for (Region &region : op->getRegions())
    if (region.front().empty() || !isa<YieldOp>(region.front().back()))
      return op->emitOpError("must end each region with graph.yield");
  return success();
}

//===----------------------------------------------------------------------===//
// graph.bind and graph.require
//===----------------------------------------------------------------------===//

static std::optional<BoundSymbols> splitDifference(const Size &size) {
  BoundSymbols symbols;
  for (const Size::Term &term : size.getTerms())
    (term.coefficient > 0 ? symbols.above : symbols.below) =
        term.factors.front()->name;
  Size below = symbols.below.empty() ? 0 : Size::symbol(symbols.below);
  if (symbols.above.empty() || size != Size::symbol(symbols.above) - below)
    return std::nullopt;
  return symbols;
}

SmallVector<BoundSymbols> getBoundSymbols(BindOp op) {
  return llvm::map_to_vector(op.getSizes(), [](const Size &size) {
    return splitDifference(size).value_or(BoundSymbols());
  });
}

LogicalResult BindOp::verify() {
  if (getInput().getType().getNumElements() != std::ssize(getSizes()))
    return emitOpError("needs one size for each element");
  for (const Size &size : getSizes())
    if (!splitDifference(size))
      return emitOpError("binds symbols and their differences, not ")
             << size.str();
  return success();
}

LogicalResult RequireOp::verify() {
  if (getSides().size() != 2)
    return emitOpError("compares two sizes");
  return success();
}

//===----------------------------------------------------------------------===//
// graph.if
//===----------------------------------------------------------------------===//

static auto findDefinitions(IfOp op) {
  return findDefinitions(getShapes(op.getResults()),
                         {getShapes(getYielded(op.getThenRegion())),
                          getShapes(getYielded(op.getElseRegion()))});
}

SmallVector<DefinedSize> getDefinedSizes(IfOp op) {
  return findDefinitions(op).value_or(SmallVector<DefinedSize>());
}

LogicalResult IfOp::verifyRegions() {
  if (failed(verifyYields(*this)))
    return failure();
  for (Region &branch : getOperation()->getRegions())
    if (failed(verifyKinds(*this, "yielded tensors", getYielded(branch),
                           getResultTypes())))
      return failure();
  if (!findDefinitions(*this))
    return emitOpError("needs a new symbol for each pair of sizes in which "
                       "its branches differ from its results");
  return success();
}

//===----------------------------------------------------------------------===//
// graph.loop
//===----------------------------------------------------------------------===//

Value LoopOp::getNextCondition() {
  return getCondition() ? getYielded(getRegion()).front() : Value();
}

OperandRange LoopOp::getNext() {
  return getYielded(getRegion())
      .slice(getCondition() ? 1 : 0, getInitial().size());
}

OperandRange LoopOp::getSlices() {
  return getYielded(getRegion()).take_back(getStacks().size());
}

static auto findCarriedDefinitions(LoopOp op) {
  return findDefinitions(getShapes(op.getBody()->getArguments()),
                         {getShapes(op.getInitial()), getShapes(op.getNext())});
}

static auto findSliceDefinitions(LoopOp op) {
  Shapes stacks = getShapes(op.getStacks());
  for (Shape &shape : stacks)
    shape.erase(shape.begin());
  return findDefinitions(stacks, {getShapes(op.getSlices())});
}

SmallVector<DefinedSize> getCarriedSizes(LoopOp op) {
  return findCarriedDefinitions(op).value_or(SmallVector<DefinedSize>());
}

SmallVector<DefinedSize> getSliceSizes(LoopOp op) {
  return findSliceDefinitions(op).value_or(SmallVector<DefinedSize>());
}

LogicalResult LoopOp::verifyRegions() {
  if (failed(verifyYields(*this)))
    return failure();
  SizesAttr limit = getLimitAttr();
  if (limit ? limit.getValue().size() != 1 : !getCondition())
    return emitOpError("needs a condition, or one size as its limit");
  size_t count = getNumResults() + (getCondition() ? 1 : 0);
  if (getYielded(getRegion()).size() != count)
    return emitOpError("must yield ") << count << " tensors";
  if (getCondition() &&
      getNextCondition().getType() != getCondition().getType())
    return emitOpError("must yield the next condition first");

  TypeRange carried = getBody()->getArgumentTypes();
  if (!llvm::equal(carried, getResults().take_front(carried.size()).getTypes()))
    return emitOpError("must give the types of its body's arguments first");
  if (failed(verifyKinds(*this, "initial tensors", getInitial(), carried)) ||
      failed(verifyKinds(*this, "next tensors", getNext(), carried)) ||
      failed(
          verifyKinds(*this, "slices", getSlices(), getStacks().getTypes(), 1)))
    return failure();
  if (!findCarriedDefinitions(*this) || !findSliceDefinitions(*this))
    return emitOpError("needs a new symbol for each size that may change");

  Size trips = getCondition() ? Size::symbol(getCounter())
                              : Size::max(limit.getValue().front(), 0);
  for (Value stack : getStacks())
    if (getShape(stack).front() != trips)
      return emitOpError("stacks ")
             << trips.str() << " slices, not " << getShape(stack).front().str();
  return success();
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

SmallVector<std::string> getNewSymbols(Operation *op) {
  SmallVector<std::string> symbols;
  auto add = [&](ArrayRef<DefinedSize> sizes) {
    for (const DefinedSize &size : sizes)
      symbols.push_back(size.symbol);
  };
  if (auto bind = dyn_cast<BindOp>(op)) {
    for (const BoundSymbols &bound : getBoundSymbols(bind))
      symbols.append({bound.above, bound.below});
    llvm::erase(symbols, "");
  } else if (auto branch = dyn_cast<IfOp>(op)) {
    add(getDefinedSizes(branch));
  } else if (auto loop = dyn_cast<LoopOp>(op)) {
    symbols.push_back(loop.getCounter().str());
    add(getCarriedSizes(loop));
    add(getSliceSizes(loop));
  }
  return symbols;
}

void forEachUsedSymbol(Operation *op, function_ref<void(StringRef)> visit) {
  auto visitSizes = [&](Attribute attribute) {
    if (auto sizes = dyn_cast_if_present<SizesAttr>(attribute))
      for (const Size &size : sizes.getValue())
        size.forEachSymbol(visit);
  };
  for (NamedAttribute attribute : op->getAttrDictionary())
    visitSizes(attribute.getValue());
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type))
        visitSizes(tensor.getEncoding());
}

} // namespace rabbet::graph
