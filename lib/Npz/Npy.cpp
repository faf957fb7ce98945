#include "Npy.h"

#include "rabbet/Base/Text.h"

#include <algorithm>
#include <charconv>
#include <cstring>

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// Without the byte order.
constexpr std::pair<DType, std::string_view> typeCodes[] = {
    {DType::Float16, "f2"},  {DType::Float32, "f4"}, {DType::Float64, "f8"},
    {DType::Int8, "i1"},     {DType::Int16, "i2"},   {DType::Int32, "i4"},
    {DType::Int64, "i8"},    {DType::UInt8, "u1"},   {DType::UInt16, "u2"},
    {DType::UInt32, "u4"},   {DType::UInt64, "u8"},  {DType::Bool, "b1"},
    {DType::BFloat16, "V2"},
};

Status failure(std::string message) {
  return {ErrorCode::InvalidArgument, std::move(message)};
}

struct Header {
  std::string_view type;
  bool fortranOrder = false;
  std::vector<int64_t> sizes;
};

/// Parses {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Result<Header> parse() {
    Status malformed = failure("is corrupted: its .npy header is malformed");
    std::optional<std::string_view> type;
    std::optional<bool> fortranOrder;
    std::optional<std::vector<int64_t>> sizes;
    if (!consume("{"))
      return malformed;
    while (!consume("}")) {
      std::optional<std::string_view> key = parseString();
      if (!key || !consume(":"))
        return malformed;
      if (key == "descr" && consume("["))
        return failure("has a structured type; save an array of plain numbers");
      if (key == "descr")
        type = parseString();
      else if (key == "fortran_order")
        fortranOrder = parseBoolean();
      else if (key == "shape")
        sizes = parseSizes();
      consume(",");
    }
    if (!type || !fortranOrder || !sizes)
      return malformed;
    return Header{*type, *fortranOrder, std::move(*sizes)};
  }

private:
  void skipSpaces() {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
  }

  bool consume(std::string_view token) {
    skipSpaces();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> parseString() {
    for (std::string_view quote : {"'", "\""}) {
      if (!consume(quote))
        continue;
      std::string_view text = rest.substr(0, rest.find(quote));
      rest.remove_prefix(text.size());
      return consume(quote) ? std::optional(text) : std::nullopt;
    }
    return std::nullopt;
  }

  std::optional<bool> parseBoolean() {
    if (consume("True"))
      return true;
    return consume("False") ? std::optional(false) : std::nullopt;
  }

  std::optional<std::vector<int64_t>> parseSizes() {
    std::vector<int64_t> sizes;
    if (!consume("("))
      return std::nullopt;
    while (!consume(")")) {
      int64_t size = 0;
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), size);
      if (error != std::errc() || size < 0 || sizes.size() == maxRank)
        return std::nullopt;
      sizes.push_back(size);
      rest.remove_prefix(end - rest.data());
      consume("L"); // Python 2's long integers.
      consume(",");
    }
    return sizes;
  }

  std::string_view rest;
};

Result<DType> parseType(std::string_view type) {
  std::string_view code = type;
  if (code.find_first_of("<>|=") == 0)
    code.remove_prefix(1);
  for (auto [dtype, known] : typeCodes)
    if (code == known)
      return dtype;
  if (code.starts_with('O'))
    return failure("holds pickled Python objects, which are not read; save an "
                   "array of numbers");
  return failure(
      concat("has the type '", type,
             "'; save booleans, integers or floats of up to 64 bits"));
}

/// In `source` the first axis varies fastest.
void copyFromFortranOrder(const char *source, Array &array) {
  size_t width = getElementBytes(array.dtype);
  std::vector<size_t> strides;
  size_t stride = width;
  for (int64_t size : array.sizes) {
    strides.push_back(stride);
    stride *= size;
  }

  std::vector<int64_t> index(array.sizes.size());
  size_t from = 0;
  for (size_t to = 0; to < array.data.size(); to += width) {
    std::memcpy(array.data.data() + to, source + from, width);
    for (size_t axis = index.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < array.sizes[axis])
        break;
      from -= strides[axis] * array.sizes[axis];
      index[axis] = 0;
    }
  }
}

void swapByteOrder(Array &array) {
  size_t width = getElementBytes(array.dtype);
  for (size_t offset = 0; offset < array.data.size(); offset += width)
    std::ranges::reverse(array.data.bytes().subspan(offset, width));
}

} // namespace

bool looksLikeNpy(std::span<const char> bytes) {
  return std::string_view(bytes.data(), bytes.size()).starts_with(magic);
}

Result<Array> parseNpy(std::span<const char> bytes) {
  if (!looksLikeNpy(bytes))
    return failure("is not a NumPy array");

  // The magic, two bytes of version, and the header's length.
  constexpr size_t lengthOffset = magic.size() + 2;
  if (bytes.size() < lengthOffset + sizeof(uint32_t))
    return failure("is cut short");
  int version = static_cast<unsigned char>(bytes[magic.size()]);
  if (version < 1 || version > 3)
    return failure(concat("has the unknown .npy version ", version));
  size_t lengthBytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t headerBytes = 0;
  std::memcpy(&headerBytes, bytes.data() + lengthOffset, lengthBytes);
  bytes = bytes.subspan(lengthOffset + lengthBytes);
  if (bytes.size() < headerBytes)
    return failure("is cut short");

  Result<Header> header = HeaderParser({bytes.data(), headerBytes}).parse();
  if (!header.ok())
    return header.status();
  Result<DType> dtype = parseType(header->type);
  if (!dtype.ok())
    return dtype.status();
  std::span<const char> elements = bytes.subspan(headerBytes);
  std::optional<size_t> size = getTensorBytes(*dtype, header->sizes);
  if (!size || *size > elements.size())
    return failure(concat("is cut short: ", elements.size(),
                          " bytes are too few for ", getName(*dtype),
                          formatSizes(header->sizes)));

  Result<Array> array = Array::allocate(*dtype, header->sizes);
  if (!array.ok())
    return array;
  if (header->fortranOrder)
    copyFromFortranOrder(elements.data(), *array);
  else
    std::ranges::copy(elements.first(*size), array->data.data());
  if (header->type.starts_with('>'))
    swapByteOrder(*array);
  array->normalizeBooleans();
  return array;
}

std::string makeNpyHeader(const TensorView &tensor) {
  std::string_view code;
  for (auto [dtype, known] : typeCodes)
    if (dtype == tensor.dtype)
      code = known;
  std::string text =
      concat("{'descr': '", getElementBytes(tensor.dtype) == 1 ? "|" : "<",
             code, "', 'fortran_order': False, 'shape': (", join(tensor.sizes),
             tensor.sizes.size() == 1 ? "," : "", "), }");

  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  std::string header(magic);
  size_t unpadded = magic.size() + 4 + text.size() + 1;
  text.append(-unpadded % 64, ' ').push_back('\n');
  header += {1, 0, static_cast<char>(text.size()),
             static_cast<char>(text.size() >> 8)};
  return header + text;
}

} // namespace rabbet::npz
