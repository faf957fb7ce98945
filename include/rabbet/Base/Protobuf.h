// Reads Protocol Buffers' wire format in place, without that library.

#ifndef RABBET_BASE_PROTOBUF_H
#define RABBET_BASE_PROTOBUF_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace rabbet::runtime {

enum class WireType { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

struct WireField {
  uint64_t number = 0;
  WireType type = WireType::Varint;

  /// As it lies in the message. So a field of a repeated number is a run of
  /// elements, whether it is packed or not.
  std::string_view value;
};

class WireReader {
public:
  explicit WireReader(std::string_view message) : rest(message) {}

  /// False once something has been cut short or malformed.
  bool ok() const { return !failed; }

  /// These give nothing at the end, and after a failure.
  std::optional<WireField> nextField();
  std::optional<uint64_t> nextVarint();

private:
  std::nullopt_t fail();

  std::string_view rest;
  bool failed = false;
};

} // namespace rabbet::runtime

#endif // RABBET_BASE_PROTOBUF_H
