#include "rabbet/Base/Text.h"

#include <array>
#include <bit>

namespace rabbet::runtime {

/// The bytes of the first character, or zero if it is a control character or
/// not UTF-8.
static size_t getPrintableLength(std::string_view text) {
  auto first = static_cast<uint8_t>(text.front());
  size_t length = std::countl_one(first);
  if (length == 0)
    return first >= 0x20 && first != 0x7f;
  if (length < 2 || length > 4 || length > text.size())
    return 0;
  uint32_t code = first & (0x7f >> length);
  for (char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Below these are control characters, and those that have a shorter form.
  constexpr std::array<uint32_t, 3> lowest = {0xa0, 0x800, 0x10000};
  bool isSurrogate = code >= 0xd800 && code < 0xe000;
  return code >= lowest[length - 2] && code <= 0x10ffff && !isSurrogate ? length
                                                                        : 0;
}

std::string formatHex(uint8_t byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  return {digits[byte / 16], digits[byte % 16]};
}

std::string escapeControls(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    size_t length = getPrintableLength(text);
    if (length > 0)
      escaped += text.substr(0, length);
    else
      escaped += "\\x" + formatHex(text.front());
    text.remove_prefix(length > 0 ? length : 1);
  }
  return escaped;
}

std::string escapeMessage(std::string_view message) {
  std::string escaped;
  for (size_t end; (end = message.find('\n')) != message.npos;) {
    escaped += escapeControls(message.substr(0, end));
    message.remove_prefix(end + 1);
    bool goesOn = message.starts_with("  ") || message.starts_with("note: ");
    escaped += goesOn ? "\n" : escapeControls("\n");
  }
  return escaped + escapeControls(message);
}

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024)
    return concat(bytes, " bytes");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= uint64_t{1024} * 1024; bytes /= 1024)
    ++unit;
  uint64_t tenths = (bytes * 10 + 512) / 1024;
  return concat(tenths / 10, ".", tenths % 10, " ", units[unit]);
}

} // namespace rabbet::runtime
