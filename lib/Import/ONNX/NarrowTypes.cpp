#include "NarrowTypes.h"

#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"
#include "rabbet/Support/Weights.h"

using namespace mlir;

namespace rabbet::onnx {

using proto::TensorProto;

static constexpr StringLiteral markName = "onnx.element_type";

static constexpr NarrowType narrowTypes[] = {
    {TensorProto::INT2, "int2", 2, true},
    {TensorProto::UINT2, "uint2", 2, false},
    {TensorProto::INT4, "int4", 4, true},
    {TensorProto::UINT4, "uint4", 4, false},
    {TensorProto::FLOAT4E2M1, "float4e2m1", 4, false, APFloat::S_Float4E2M1FN},
    {TensorProto::FLOAT6E2M3, "float6e2m3", 6, false, APFloat::S_Float6E2M3FN},
    {TensorProto::FLOAT6E3M2, "float6e3m2", 6, false, APFloat::S_Float6E3M2FN},
    {TensorProto::FLOAT8E4M3FN, "float8e4m3fn", 8, false,
     APFloat::S_Float8E4M3FN},
    {TensorProto::FLOAT8E4M3FNUZ, "float8e4m3fnuz", 8, false,
     APFloat::S_Float8E4M3FNUZ},
    {TensorProto::FLOAT8E5M2, "float8e5m2", 8, false, APFloat::S_Float8E5M2},
    {TensorProto::FLOAT8E5M2FNUZ, "float8e5m2fnuz", 8, false,
     APFloat::S_Float8E5M2FNUZ},
    {TensorProto::FLOAT8E8M0, "float8e8m0", 8, false, APFloat::S_Float8E8M0FNU},
};

Type NarrowType::getStorage(Builder &builder) const {
  if (format)
    return builder.getBF16Type();
  return isSigned ? builder.getI8Type() : builder.getIntegerType(8, false);
}

const NarrowType *findNarrowType(int64_t dataType) {
  const auto *type =
      std::ranges::find(narrowTypes, dataType, &NarrowType::code);
  return type == std::end(narrowTypes) ? nullptr : type;
}

const NarrowType *getNarrowType(Value tensor) {
  Operation *op = tensor ? tensor.getDefiningOp() : nullptr;
  auto mark = op ? op->getAttrOfType<StringAttr>(markName) : nullptr;
  if (!mark)
    return nullptr;
  return std::ranges::find(narrowTypes, mark.getValue(), &NarrowType::name);
}

Value markNarrow(Value tensor, const NarrowType &type) {
  if (tensor)
    tensor.getDefiningOp()->setAttr(
        markName, StringAttr::get(tensor.getContext(), type.name));
  return tensor;
}

bool takesNarrowTypes(StringRef opType) {
  opType.consume_front("com.microsoft.");
  return llvm::is_contained({"DequantizeLinear", "GatherBlockQuantized",
                             "Identity", "QuantizeLinear"},
                            opType);
}

/// The bits of the stored element that stands for `code`.
static uint16_t widenCode(const NarrowType &type, unsigned code) {
  APInt bits(type.bits, code);
  if (!type.format)
    return type.isSigned ? bits.getSExtValue() : code;
  APFloat value(APFloat::EnumToSemantics(*type.format), bits);
  bool inexact = false;
  value.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &inexact);
  return value.bitcastToAPInt().getZExtValue();
}

/// Codes lie `stride` bits apart, from the low bits of the first byte on.
static AsmResourceBlob widenCodes(const NarrowType &type, ArrayRef<char> packed,
                                  size_t stride, size_t count, size_t width) {
  auto table = llvm::map_to_vector(llvm::seq(1U << type.bits), [&](auto code) {
    return widenCode(type, code);
  });
  auto getByte = [&](size_t at) -> unsigned {
    return at < packed.size() ? static_cast<uint8_t>(packed[at]) : 0;
  };
  AsmResourceBlob blob =
      HeapAsmResourceBlob::allocate(count * width, alignof(int64_t));
  char *elements = blob.getMutableData().data();
  for (size_t index = 0; index < count; ++index) {
    size_t bit = index * stride;
    unsigned pair = getByte(bit / 8) | getByte(bit / 8 + 1) << 8;
    std::memcpy(elements + index * width,
                &table[(pair >> bit % 8) & (table.size() - 1)], width);
  }
  return blob;
}

ElementsAttr takeNarrow(Builder &builder, const TensorReader &tensors,
                        TensorProto &tensor, const NarrowType &narrow,
                        EmitError emitError) {
  RankedTensorType type = graph::getTensorType(
      graph::Shape(tensor.dims().begin(), tensor.dims().end()),
      narrow.getStorage(builder));
  if (failed(graph::verifyTensorType(type, emitError)))
    return {};

  // A list of numbers has no code that straddles two of them.
  size_t stride =
      tensor.int32_data().empty() ? narrow.bits : llvm::bit_ceil(narrow.bits);
  size_t count = type.getNumElements();
  TensorProto bytes = std::exchange(tensor, {});
  tensor.set_data_type(narrow.code);
  bytes.set_data_type(TensorProto::UINT8);
  bytes.clear_dims();
  bytes.add_dims(static_cast<int64_t>(llvm::divideCeil(count * stride, 8)));
  ElementsAttr packed = tensors.take(bytes, [&] {
    return emitError() << "its " << count << " elements of " << narrow.name
                       << " are packed in bytes: ";
  });
  if (!packed)
    return {};
  SmallVector<char> storage;
  AsmResourceBlob blob =
      widenCodes(narrow, getWeightBytes(packed, storage).value_or(storage),
                 stride, count, getElementBytes(type.getElementType()));
  return getWeightAttr(type, std::move(blob));
}

} // namespace rabbet::onnx
