#include "rabbet/Base/Protobuf.h"

namespace rabbet::runtime {

std::nullopt_t WireReader::fail() {
  failed = true;
  rest = {};
  return std::nullopt;
}

std::optional<uint64_t> WireReader::nextVarint() {
  if (rest.empty())
    return std::nullopt;
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80)
      return value;
  }
  return fail();
}

std::optional<WireField> WireReader::nextField() {
  std::optional<uint64_t> tag = nextVarint();
  if (!tag)
    return std::nullopt;
  WireField field = {*tag >> 3, static_cast<WireType>(*tag & 7), {}};
  std::optional<uint64_t> length;
  switch (field.type) {
  case WireType::Varint:
    if (WireReader ahead(rest); ahead.nextVarint())
      length = rest.size() - ahead.rest.size();
    break;
  case WireType::Fixed64:
    length = 8;
    break;
  case WireType::Bytes:
    length = nextVarint();
    break;
  case WireType::Fixed32:
    length = 4;
    break;
  }
  if (field.number == 0 || !length || *length > rest.size())
    return fail();
  field.value = rest.substr(0, *length);
  rest.remove_prefix(*length);
  return field;
}

} // namespace rabbet::runtime
