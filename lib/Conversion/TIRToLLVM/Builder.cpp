#include "Lowering.h"

using namespace mlir;
namespace lowering = rabbet::lowering;

Type lowering::Builder::getPointerType() {
  return LLVM::LLVMPointerType::get(getContext());
}

Type lowering::Builder::getLoweredType(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.clone(getLoweredType(vector.getElementType()));
  if (isa<MemRefType>(type))
    return getPointerType();
  if (type.isBF16())
    return getI16Type();
  return type.isIndex() ? getI64Type() : type;
}

Value lowering::Builder::cast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  auto earlier = value.getDefiningOp<UnrealizedConversionCastOp>();
  if (earlier && earlier.getOperand(0).getType() == type)
    return earlier.getOperand(0);
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value lowering::Builder::lower(Value value) {
  APInt constant;
  if (value.getType().isIndex() &&
      matchPattern(value, m_ConstantInt(&constant)))
    return i64(constant.getSExtValue());
  return cast(value, getLoweredType(value.getType()));
}

Value lowering::Builder::i32(int32_t value) {
  return LLVM::ConstantOp::create(*this, getI32IntegerAttr(value));
}

Value lowering::Builder::i64(int64_t value) {
  return LLVM::ConstantOp::create(*this, getI64IntegerAttr(value));
}

Value lowering::Builder::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(*this, getPointerType(), getI8Type(), pointer,
                             ValueRange(bytes));
}

Value lowering::Builder::load(Type type, Value pointer, int64_t offset) {
  return LLVM::LoadOp::create(*this, type, advance(pointer, i64(offset)));
}

static Value getField(lowering::Builder &b, Type structure, Value pointer,
                      size_t index) {
  return LLVM::GEPOp::create(
      b, b.getPointerType(), structure, pointer,
      ArrayRef<LLVM::GEPArg>{0, static_cast<int32_t>(index)});
}

Value lowering::Builder::pack(ValueRange values) {
  if (values.empty())
    return LLVM::ZeroOp::create(*this, getPointerType());
  auto fields =
      llvm::map_to_vector(values, [&](Value value) { return lower(value); });
  Type structure = LLVM::LLVMStructType::getLiteral(
      getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
  auto entry = atBlockBegin(getLoc(), &getFunction().getBody().front());
  Value one = LLVM::ConstantOp::create(entry, getI64IntegerAttr(1));
  Value memory =
      LLVM::AllocaOp::create(entry, getPointerType(), structure, one);
  for (auto [index, field] : llvm::enumerate(fields))
    LLVM::StoreOp::create(*this, field,
                          getField(*this, structure, memory, index));
  return memory;
}

SmallVector<Value> lowering::Builder::unpack(Value pointer,
                                             TypeRange loweredTypes) {
  Type structure = LLVM::LLVMStructType::getLiteral(
      getContext(), llvm::to_vector(loweredTypes));
  SmallVector<Value> fields;
  for (auto [index, type] : llvm::enumerate(loweredTypes))
    fields.push_back(LLVM::LoadOp::create(
        *this, type, getField(*this, structure, pointer, index)));
  return fields;
}

LLVM::LLVMFuncOp lowering::Builder::getFunction() {
  return getBlock()->getParent()->getParentOfType<LLVM::LLVMFuncOp>();
}

Value lowering::Builder::getHost() { return getFunction().getArgument(0); }

Value lowering::Builder::callHost(size_t offset, Type result,
                                  ValueRange arguments) {
  SmallVector<Value> operands = {
      load(getPointerType(), getHost(), static_cast<int64_t>(offset)),
      getHost()};
  for (Value argument : arguments)
    operands.push_back(lower(argument));
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(getContext()),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  auto call = LLVM::CallOp::create(*this, type, operands);
  return result ? call.getResult() : Value();
}

Block *lowering::Builder::branchRarely(Value condition) {
  Block *before = getBlock();
  Block *rest = before->splitBlock(getInsertionPoint());
  Block *rare = createBlock(rest);
  setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(*this, condition, rare, ValueRange(), rest,
                         ValueRange(), std::pair<uint32_t, uint32_t>(1, 2000));
  setInsertionPointToEnd(rare);
  return rest;
}

void lowering::Builder::returnIf(Value failed) {
  Block *rest = branchRarely(failed);
  LLVM::ReturnOp::create(*this, i32(1));
  setInsertionPointToStart(rest);
}

void lowering::Builder::returnOnFailure(Value status) {
  returnIf(
      LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, status, i32(0)));
}
