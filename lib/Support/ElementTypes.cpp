#include "rabbet/Support/ElementTypes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using rabbet::runtime::DType;

static SmallVector<std::pair<DType, Type>, 13> getPairs(MLIRContext *context) {
  Builder builder(context);
  auto getUnsigned = [&](unsigned width) {
    return builder.getIntegerType(width, false);
  };
  return {{DType::Bool, builder.getI1Type()},
          {DType::Int8, builder.getI8Type()},
          {DType::Int16, builder.getI16Type()},
          {DType::Int32, builder.getI32Type()},
          {DType::Int64, builder.getI64Type()},
          {DType::UInt8, getUnsigned(8)},
          {DType::UInt16, getUnsigned(16)},
          {DType::UInt32, getUnsigned(32)},
          {DType::UInt64, getUnsigned(64)},
          {DType::Float16, builder.getF16Type()},
          {DType::BFloat16, builder.getBF16Type()},
          {DType::Float32, builder.getF32Type()},
          {DType::Float64, builder.getF64Type()}};
}

Type rabbet::getElementType(DType dtype, MLIRContext *context) {
  for (auto [candidate, type] : getPairs(context))
    if (candidate == dtype)
      return type;
  llvm_unreachable("a DType without a type");
}

std::optional<DType> rabbet::getDType(Type type) {
  for (auto [dtype, candidate] : getPairs(type.getContext()))
    if (candidate == type)
      return dtype;
  return std::nullopt;
}

std::string rabbet::getTypeName(Type elementType) {
  if (elementType.isInteger(1))
    return "bool";
  const char *family = elementType.isBF16()              ? "bfloat"
                       : isa<FloatType>(elementType)     ? "float"
                       : elementType.isUnsignedInteger() ? "uint"
                                                         : "int";
  return family + std::to_string(elementType.getIntOrFloatBitWidth());
}
