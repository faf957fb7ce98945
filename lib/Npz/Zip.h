// As much of the zip format as .npz files use: stored and deflated members.

#ifndef RABBET_LIB_NPZ_ZIP_H
#define RABBET_LIB_NPZ_ZIP_H

#include "rabbet/Base/Files.h"

#include <vector>

namespace rabbet::npz {

struct ZipMember {
  std::string name;
  uint16_t method = 0;
  uint32_t checksum = 0;
  uint64_t size = 0;
  std::span<const char> stored;
};

bool looksLikeZip(std::span<const char> bytes);

/// A failure's message follows the archive's name: "is cut short".
runtime::Result<std::vector<ZipMember>> listZip(std::span<const char> archive);

/// The member's checked bytes, in the archive or in `storage`. A failure's
/// message follows the member's name.
runtime::Result<std::span<const char>> extract(const ZipMember &member,
                                               runtime::Buffer &storage);

/// Always writes zip64, so that large files take no path of their own.
class ZipWriter {
public:
  static constexpr size_t maxNameBytes = UINT16_MAX;

  explicit ZipWriter(runtime::ByteSink sink) : sink(std::move(sink)) {}

  /// Stores a member that is `head` followed by `body`.
  void add(std::string_view name, std::span<const char> head,
           std::span<const char> body);
  void finish();

private:
  void emit(std::span<const char> bytes);

  runtime::ByteSink sink;
  uint64_t position = 0;
  uint64_t count = 0;
  std::string directory;
};

} // namespace rabbet::npz

#endif // RABBET_LIB_NPZ_ZIP_H
