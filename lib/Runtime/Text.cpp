#include "rabbet/Runtime/Text.h"

#include <array>

namespace rabbet::runtime {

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
