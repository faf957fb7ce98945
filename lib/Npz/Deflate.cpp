#include "Deflate.h"

#ifdef RABBET_HAS_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif

#include <algorithm>
#include <array>
#include <climits>

using namespace rabbet::runtime;

namespace rabbet::npz {

#ifdef RABBET_HAS_ZLIB

uint32_t addToChecksum(uint32_t checksum, std::span<const char> bytes) {
  if (bytes.empty())
    return checksum;
  return crc32_z(checksum, reinterpret_cast<const Bytef *>(bytes.data()),
                 bytes.size());
}

Status inflateExactly(std::span<const char> input, std::span<char> output) {
  z_stream stream = {};
  int result = inflateInit2(&stream, -MAX_WBITS);
  stream.next_in = reinterpret_cast<const Bytef *>(input.data());
  stream.next_out = reinterpret_cast<Bytef *>(output.data());
  while (result == Z_OK) {
    stream.avail_in =
        std::min<size_t>(input.size() - stream.total_in, UINT_MAX);
    stream.avail_out =
        std::min<size_t>(output.size() - stream.total_out, UINT_MAX);
    result = inflate(&stream, Z_NO_FLUSH);
  }
  bool complete = result == Z_STREAM_END && stream.total_out == output.size();
  inflateEnd(&stream);
  if (complete)
    return {};
  return {ErrorCode::InvalidArgument,
          "is corrupted: it cannot be decompressed"};
}

#else

uint32_t addToChecksum(uint32_t checksum, std::span<const char> bytes) {
  static constexpr auto remainders = [] {
    constexpr uint32_t polynomial = 0xedb88320;
    std::array<uint32_t, 256> table = {};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < CHAR_BIT; ++bit)
        table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? polynomial : 0);
    }
    return table;
  }();
  checksum = ~checksum;
  for (char byte : bytes)
    checksum = checksum >> CHAR_BIT ^
               remainders[static_cast<uint8_t>(checksum ^ byte)];
  return ~checksum;
}

Status inflateExactly(std::span<const char>, std::span<char>) {
  return {ErrorCode::InvalidArgument,
          "is compressed, and this build has no zlib; save it with np.savez"};
}

#endif

} // namespace rabbet::npz
