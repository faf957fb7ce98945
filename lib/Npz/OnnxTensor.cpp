#include "rabbet/Npz/OnnxTensor.h"

#include "rabbet/Base/Protobuf.h"
#include "rabbet/Base/Text.h"

#include <algorithm>

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

/// The fields of `TensorProto`.
enum Field : uint64_t {
  Dims = 1,
  DataType = 2,
  Segment = 3,
  FloatData = 4,
  Int32Data = 5,
  Int64Data = 7,
  Name = 8,
  RawData = 9,
  DoubleData = 10,
  UInt64Data = 11,
  ExternalData = 13,
};

Status failure(std::string message) {
  return {ErrorCode::InvalidArgument, std::move(message)};
}

/// Where the elements are when there is no raw data.
Field getTypedField(DType dtype) {
  switch (dtype) {
  case DType::Float32:
    return FloatData;
  case DType::Float64:
    return DoubleData;
  case DType::Int64:
    return Int64Data;
  case DType::UInt32:
  case DType::UInt64:
    return UInt64Data;
  default:
    return Int32Data;
  }
}

/// The values of a repeated field, each cut to its low `width` bytes.
std::optional<std::string> gatherElements(std::string_view message, Field from,
                                          size_t width) {
  std::string elements;
  WireReader fields(message);
  while (std::optional<WireField> field = fields.nextField()) {
    if (field->number != from)
      continue;
    if (from == FloatData || from == DoubleData) {
      elements += field->value;
      continue;
    }
    WireReader numbers(field->value);
    while (std::optional<uint64_t> number = numbers.nextVarint())
      elements.append(reinterpret_cast<const char *>(&*number), width);
    if (!numbers.ok())
      return std::nullopt;
  }
  return elements;
}

struct Header {
  std::string_view name;
  uint64_t dataType = 0;
  std::vector<int64_t> sizes;
  std::optional<std::string_view> rawData;
};

Result<Header> parseHeader(std::string_view message) {
  Header header;
  WireReader fields(message);
  while (std::optional<WireField> field = fields.nextField()) {
    WireReader numbers(field->value);
    switch (field->number) {
    case Dims:
      while (std::optional<uint64_t> size = numbers.nextVarint()) {
        if (header.sizes.size() == maxRank)
          return failure(concat("has more than ", maxRank, " axes"));
        header.sizes.push_back(static_cast<int64_t>(*size));
      }
      break;
    case DataType:
      header.dataType = numbers.nextVarint().value_or(0);
      break;
    case Name:
      header.name = field->value;
      break;
    case RawData:
      header.rawData = field->value;
      break;
    case Segment:
    case ExternalData:
      return failure("does not hold its own elements; save the tensor whole, "
                     "with onnx.save_tensor");
    default:
      break;
    }
    if (!numbers.ok())
      return failure("is corrupted: its shape or its type is malformed");
  }
  if (!fields.ok())
    return failure("is cut short or corrupted");
  return header;
}

} // namespace

Result<Array> parseOnnxTensor(std::span<const char> bytes) {
  std::string_view message(bytes.data(), bytes.size());
  Result<Header> header = parseHeader(message);
  if (!header.ok())
    return header.status();
  // `DType` has ONNX's numbers, but not all of them.
  auto dtype = static_cast<DType>(header->dataType & INT32_MAX);
  if (header->dataType > INT32_MAX || parseDType(getName(dtype)) != dtype)
    return failure(concat("has ONNX's element type ", header->dataType,
                          "; save booleans, integers of 8 to 64 bits or floats "
                          "of 16 to 64 bits"));

  std::optional<std::string> gathered = "";
  if (!header->rawData)
    gathered =
        gatherElements(message, getTypedField(dtype), getElementBytes(dtype));
  if (!gathered)
    return failure("is corrupted: its elements are malformed");
  std::string_view elements = header->rawData.value_or(*gathered);
  if (getTensorBytes(dtype, header->sizes) != elements.size())
    return failure(concat("is cut short or corrupted: ", elements.size(),
                          " bytes do not make ", getName(dtype),
                          formatSizes(header->sizes)));

  Result<Array> array = Array::allocate(dtype, header->sizes);
  if (!array.ok())
    return array;
  array->name = header->name;
  std::ranges::copy(elements, array->data.data());
  array->normalizeBooleans();
  return array;
}

} // namespace rabbet::npz
