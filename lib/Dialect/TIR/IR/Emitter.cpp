#include "rabbet/Dialect/TIR/IR/Emitter.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rabbet::tir;

bool rabbet::tir::countsFromZero(scf::ParallelOp loop) {
  return areAllConstantIntValue(getAsOpFoldResult(loop.getLowerBound()), 0) &&
         areAllConstantIntValue(getAsOpFoldResult(loop.getStep()), 1);
}

Emitter::Emitter(Location location, Block *body)
    : ImplicitLocOpBuilder(location, body, body->end()), body(body) {}

Emitter::Emitter(Operation *op)
    : ImplicitLocOpBuilder(op->getLoc(), op),
      body(op->getParentOfType<KernelOp>().getBody()) {}

Indices Emitter::indices(ValueRange values) {
  return Indices(llvm::map_range(values, [&](Value v) { return index(v); }));
}

Values Emitter::values(ArrayRef<Index> indices) {
  return Values(llvm::map_range(indices, [&](Index i) { return value(i); }));
}

Value Emitter::constant(TypedAttr attribute) {
  Value &known = constants[attribute];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(body);
    known = emit<arith::ConstantOp>(attribute);
  }
  return known;
}

Value Emitter::number(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr scalar;
  if (isa<FloatType>(element))
    scalar = getFloatAttr(element, value);
  else
    scalar = getIntegerAttr(element, static_cast<int64_t>(value));
  if (auto vector = dyn_cast<VectorType>(type))
    return constant(DenseElementsAttr::get(vector, Attribute(scalar)));
  return constant(scalar);
}

Value Emitter::compare(arith::CmpIPredicate predicate, Index lhs, Index rhs) {
  if (lhs.value || rhs.value)
    return emit<arith::CmpIOp>(predicate, value(lhs), value(rhs));
  return constant(getBoolAttr(
      arith::applyCmpPredicate(predicate, APInt(64, lhs.constant, true),
                               APInt(64, rhs.constant, true))));
}

Value Emitter::less(Index lhs, Index rhs) {
  return compare(arith::CmpIPredicate::slt, lhs, rhs);
}

Value Emitter::equal(Index lhs, Index rhs) {
  return compare(arith::CmpIPredicate::eq, lhs, rhs);
}

Value Emitter::within(Index position, Index size) {
  return compare(arith::CmpIPredicate::ult, position, size);
}

Value Emitter::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  if (matchPattern(lhs, m_One()) || matchPattern(rhs, m_Zero()))
    return rhs;
  if (matchPattern(rhs, m_One()) || matchPattern(lhs, m_Zero()))
    return lhs;
  return emit<arith::AndIOp>(lhs, rhs);
}

Index Emitter::select(Value condition, Index ifTrue, Index ifFalse) {
  if (ifTrue == ifFalse || matchPattern(condition, m_One()))
    return ifTrue;
  if (matchPattern(condition, m_Zero()))
    return ifFalse;
  return index(emit<arith::SelectOp>(condition, value(ifTrue), value(ifFalse)));
}

Value Emitter::convertFloat(Value value, Type elementType) {
  Type from = getElementTypeOrSelf(value);
  if (from == elementType)
    return value;
  auto vector = dyn_cast<VectorType>(value.getType());
  Type type = vector ? vector.clone(elementType) : elementType;
  unsigned fromBits = from.getIntOrFloatBitWidth();
  if (fromBits == elementType.getIntOrFloatBitWidth())
    return convertFloat(convertFloat(value, getF32Type()), elementType);
  if (fromBits < elementType.getIntOrFloatBitWidth())
    return emit<arith::ExtFOp>(type, value);
  auto widened = value.getDefiningOp<arith::ExtFOp>();
  if (widened && widened.getIn().getType() == type)
    return widened.getIn();
  return emit<arith::TruncFOp>(type, value);
}

Value Emitter::load(Value buffer, Index offset) {
  return emit<memref::LoadOp>(buffer, value(offset));
}

void Emitter::store(Value value, Value buffer, Index offset) {
  emit<memref::StoreOp>(value, buffer, this->value(offset));
}

void Emitter::loop(Index begin, Index end, Index step,
                   function_ref<void(Index)> body) {
  loop(begin, end, step, {}, [&](Index at, ValueRange) {
    body(at);
    return Values();
  });
}

Values Emitter::loop(Index begin, Index end, Index step, ValueRange initial,
                     function_ref<Values(Index, ValueRange)> body) {
  bool isConstant = !begin.value && !end.value && !step.value;
  if (begin == end || (isConstant && end.constant < begin.constant))
    return initial;
  if (isConstant && end.constant <= begin.constant + step.constant)
    return body(begin, initial);

  auto op = emit<scf::ForOp>(value(begin), value(end), value(step), initial,
                             [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  emit<scf::YieldOp>(body(index(op.getInductionVar()), op.getRegionIterArgs()));
  return op.getResults();
}

void Emitter::parallel(ArrayRef<Index> extents,
                       function_ref<void(ArrayRef<Index>)> body) {
  if (llvm::is_contained(extents, 0))
    return;
  Indices position(extents.size());
  Values bounds;
  for (Index extent : extents)
    if (extent != 1)
      bounds.push_back(value(extent));
  if (bounds.empty())
    return body(position);

  auto op = emit<scf::ParallelOp>(Values(bounds.size(), value(0)), bounds,
                                  Values(bounds.size(), value(1)));
  InsertionGuard guard(*this);
  setInsertionPoint(op.getBody()->getTerminator());
  unsigned next = 0;
  for (auto [at, extent] : llvm::zip(position, extents))
    if (extent != 1)
      at = index(op.getBody()->getArgument(next++));
  body(position);
}

Value Emitter::reduce(Index count, Value initial,
                      function_ref<Value(Index)> element,
                      function_ref<Value(Value, Value)> combine) {
  auto op =
      emit<scf::ParallelOp>(ValueRange(value(0)), ValueRange(value(count)),
                            ValueRange(value(1)), ValueRange(initial), nullptr);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  Value operand = element(index(op.getBody()->getArgument(0)));
  Block &block = emit<scf::ReduceOp>(ValueRange(operand)).getRegion(0).front();
  setInsertionPointToEnd(&block);
  emit<scf::ReduceReturnOp>(
      combine(block.getArgument(0), block.getArgument(1)));
  return op.getResult(0);
}

void Emitter::when(Value condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  if (!condition || matchPattern(condition, m_One()))
    return then();
  if (matchPattern(condition, m_Zero()))
    return otherwise ? otherwise() : void();
  auto op = emit<scf::IfOp>(condition, static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  then();
  if (otherwise) {
    setInsertionPoint(op.elseYield());
    otherwise();
  }
}

Value Emitter::choose(Value condition, Type type, function_ref<Value()> then,
                      function_ref<Value()> otherwise) {
  if (!condition || matchPattern(condition, m_One()))
    return then();
  if (matchPattern(condition, m_Zero()))
    return otherwise();
  auto op = emit<scf::IfOp>(TypeRange(type), condition, true, true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.thenBlock());
  emit<scf::YieldOp>(then());
  setInsertionPointToEnd(op.elseBlock());
  emit<scf::YieldOp>(otherwise());
  return op.getResult(0);
}

/// Redoing a region's index arithmetic folds and shares it.
static std::optional<Index> redoArithmetic(Operation &op, Index lhs,
                                           Index rhs) {
  if (isa<arith::AddIOp>(op))
    return lhs + rhs;
  if (isa<arith::MulIOp>(op))
    return lhs * rhs;
  if (isa<arith::DivUIOp>(op))
    return lhs / rhs;
  if (isa<arith::RemUIOp>(op))
    return lhs % rhs;
  return std::nullopt;
}

Value Emitter::call(Region &region, ArrayRef<Index> position, Value element) {
  IRMapping mapping;
  mapping.map(region.getArguments(), values(position));
  if (element)
    mapping.map(region.getArguments().back(), element);
  for (Operation &op : region.front().without_terminator()) {
    std::optional<Index> result;
    if (op.getNumOperands() == 2 && op.getOperand(0).getType().isIndex() &&
        op.getOperand(1).getType().isIndex())
      result =
          redoArithmetic(op, index(mapping.lookupOrDefault(op.getOperand(0))),
                         index(mapping.lookupOrDefault(op.getOperand(1))));
    if (result)
      mapping.map(op.getResult(0), value(*result));
    else
      clone(op, mapping);
  }
  Value yielded = cast<YieldOp>(region.front().getTerminator()).getValue();
  return yielded ? mapping.lookupOrDefault(yielded) : yielded;
}

bool Emitter::isInScope(Value value) {
  return value.getParentRegion()->isAncestor(getBlock()->getParent());
}
