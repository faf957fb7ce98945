#include "Builder.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rabbet::opencl {

Space getSpace(Value buffer) {
  return Space(cast<MemRefType>(buffer.getType()).getMemorySpaceAsInt());
}

int64_t getLaneCount(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

Type withElement(Type type, Type elementType) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(elementType) : elementType;
}

std::optional<Access> Access::of(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Access>>(op)
      .Case<memref::LoadOp, vector::LoadOp>([](auto load) {
        return Access{load->getOperand(0), load->getOperands().back(), nullptr,
                      load.getType(), int64_t(load.getAlignment().value_or(0))};
      })
      .Case<memref::StoreOp, vector::StoreOp>([](auto store) {
        Value stored = store->getOperand(0);
        return Access{store->getOperand(1), store->getOperands().back(), stored,
                      stored.getType(),
                      int64_t(store.getAlignment().value_or(0))};
      })
      .Default(std::nullopt);
}

bool isOnlyRead(Value buffer) {
  return llvm::all_of(buffer.getUsers(), [](Operation *user) {
    if (auto call = dyn_cast<func::CallOp>(user))
      return getBuiltinName(call).starts_with("vload");
    return isa<memref::LoadOp, vector::LoadOp>(user);
  });
}

/// As in the Itanium ABI, by which the SPIR-V back end tells overloads apart.
/// Integers are signed.
static std::string mangle(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return "Dv" + std::to_string(vector.getNumElements()) + "_" +
           mangle(vector.getElementType());
  if (auto buffer = dyn_cast<MemRefType>(type))
    return "PU3AS" + std::to_string(buffer.getMemorySpaceAsInt()) +
           mangle(buffer.getElementType());
  if (type.isIndex())
    return "";
  if (!type.isIntOrFloat())
    return "14ocl_image2d_ro";
  unsigned bits = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type))
    return bits == 16 ? "Dh" : bits == 32 ? "f" : "d";
  return bits == 8 ? "c" : bits == 16 ? "s" : bits == 32 ? "i" : "l";
}

StringRef getBuiltinName(func::CallOp call) {
  StringRef symbol = call.getCallee().drop_front(2);
  size_t length = 0;
  symbol.consumeInteger(10, length);
  return symbol.take_front(length);
}

Builder::Builder(func::FuncOp kernel)
    : Emitter(kernel.getLoc(), &kernel.front()), kernel(kernel) {}

void Builder::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

void Builder::replace(Operation *op, Value value) {
  if (op->getNumResults() == 1)
    op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

void Builder::expandEach(function_ref<Value(Operation *)> expand) {
  kernel.front().walk([&](Operation *op) {
    moveTo(op);
    if (Value value = expand(op))
      replace(op, value);
  });
}

Value Builder::callBuiltin(const Twine &name, Type result,
                           ValueRange arguments) {
  std::string symbol = name.str();
  symbol.insert(0, "_Z" + std::to_string(symbol.size()));
  tir::Values operands;
  for (Value argument : arguments) {
    symbol += mangle(argument.getType());
    // Arrays of all lengths share a declaration.
    if (auto array = dyn_cast<MemRefType>(argument.getType());
        array && array.hasStaticShape())
      argument =
          emit<memref::CastOp>(array.clone({ShapedType::kDynamic}), argument);
    operands.push_back(argument);
  }

  auto module = kernel->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<func::FuncOp>(symbol);
  if (!callee) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    callee = emit<func::FuncOp>(
        symbol, getFunctionType(ValueRange(operands).getTypes(),
                                result ? TypeRange(result) : TypeRange()));
    callee.setPrivate();
  }
  auto call = emit<func::CallOp>(callee, operands);
  return result ? call.getResult(0) : Value();
}

Value Builder::resize(Value value, Type type, bool isSigned) {
  unsigned from = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  unsigned to = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  if (from == to)
    return value;
  if (from > to)
    return emit<arith::TruncIOp>(type, value);
  if (isSigned)
    return emit<arith::ExtSIOp>(type, value);
  return emit<arith::ExtUIOp>(type, value);
}

Value Builder::getLane(Value vector, int64_t lane) {
  if (auto made = vector.getDefiningOp<vector::FromElementsOp>())
    return made.getElements()[lane];
  return emit<vector::ExtractOp>(vector, lane);
}

tir::Values Builder::getLanes(Value vector) {
  tir::Values lanes;
  for (int64_t lane : llvm::seq(getLaneCount(vector.getType())))
    lanes.push_back(getLane(vector, lane));
  return lanes;
}

Value Builder::makeVector(ValueRange lanes) {
  auto type = VectorType::get(lanes.size(), lanes.front().getType());
  return emit<vector::FromElementsOp>(type, lanes);
}

Value Builder::chooseLane(Value vector, Value lane) {
  Value chosen = getLane(vector, 0);
  for (int64_t at : llvm::seq<int64_t>(1, getLaneCount(vector.getType()))) {
    Value isIt = emit<arith::CmpIOp>(arith::CmpIPredicate::eq, lane,
                                     number(lane.getType(), at));
    chosen = emit<arith::SelectOp>(isIt, getLane(vector, at), chosen);
  }
  return chosen;
}

void retype(func::FuncOp kernel, Type from, Type to) {
  auto change = [&](ValueRange values) {
    for (Value value : values)
      if (!isa<MemRefType>(value.getType()) &&
          getElementTypeOrSelf(value) == from)
        value.setType(withElement(value.getType(), to));
  };
  kernel.walk([&](Block *block) {
    change(block->getArguments());
    for (Operation &op : *block)
      change(op.getResults());
  });
  updateSignature(kernel);
}

void updateSignature(func::FuncOp kernel) {
  kernel.setType(FunctionType::get(kernel.getContext(),
                                   kernel.front().getArgumentTypes(), {}));
}

} // namespace rabbet::opencl
