#include "rabbet/Runtime/Text.h"

#include <array>

namespace rabbet::runtime {

std::string escapeControls(std::string_view text, std::string_view kept) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  for (char letter : text) {
    auto code = static_cast<unsigned char>(letter);
    if ((code >= 0x20 && code != 0x7f) || kept.find(letter) != kept.npos)
      escaped += letter;
    else
      escaped += {'\\', 'x', digits[code / 16], digits[code % 16]};
  }
  return escaped;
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
