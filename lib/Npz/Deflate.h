// What zip files take from zlib, which a cross build may lack.

#ifndef RABBET_LIB_NPZ_DEFLATE_H
#define RABBET_LIB_NPZ_DEFLATE_H

#include "rabbet/Base/Status.h"

#include <cstdint>
#include <span>

namespace rabbet::npz {

/// CRC-32, which starts from zero.
uint32_t addToChecksum(uint32_t checksum, std::span<const char> bytes);

/// Fails unless `input` inflates to just as much as `output` holds. The message
/// lacks its subject.
runtime::Status inflateExactly(std::span<const char> input,
                               std::span<char> output);

} // namespace rabbet::npz

#endif // RABBET_LIB_NPZ_DEFLATE_H
