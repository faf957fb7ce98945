#include "Zip.h"

#include "Deflate.h"
#include "rabbet/Base/Text.h"

#include <algorithm>
#include <cstring>

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

constexpr std::string_view localSignature = "PK\3\4";
constexpr std::string_view centralSignature = "PK\1\2";
constexpr std::string_view endSignature = "PK\5\6";
constexpr std::string_view end64Signature = "PK\6\6";
constexpr std::string_view locatorSignature = "PK\6\7";
constexpr size_t endBytes = 22, locatorBytes = 20;

constexpr uint16_t storedMethod = 0, deflatedMethod = 8;
constexpr uint16_t encryptedFlag = 1, utf8Flag = 1 << 11;
constexpr uint16_t zip64Tag = 1, zip64Version = 45;

/// In a field of 32 bits: the value is in the zip64 record.
constexpr uint32_t seeZip64 = UINT32_MAX;

Status failure(std::string message) {
  return {ErrorCode::InvalidArgument, std::move(message)};
}

/// Reads little-endian fields. Past the end it gives zeros, and is not `ok`.
class Cursor {
public:
  Cursor(std::span<const char> bytes, uint64_t offset) : rest(bytes) {
    take(offset);
  }

  bool ok() const { return !failed; }

  std::span<const char> take(uint64_t count) {
    failed |= count > rest.size();
    if (failed)
      return {};
    std::span<const char> taken = rest.first(count);
    rest = rest.subspan(count);
    return taken;
  }

  template <typename T>
  T read() {
    T value = 0;
    std::ranges::copy(take(sizeof(T)), reinterpret_cast<char *>(&value));
    return value;
  }

  bool expect(std::string_view signature) {
    failed |= !std::ranges::equal(take(signature.size()), signature);
    return ok();
  }

private:
  std::span<const char> rest;
  bool failed = false;
};

struct Directory {
  uint64_t count = 0;
  uint64_t offset = 0;
};

std::optional<Directory> findDirectory(std::span<const char> archive) {
  // The end record is followed by a comment of up to 64 KiB.
  std::string_view text(archive.data(), archive.size());
  size_t start = text.size() < endBytes
                     ? std::string_view::npos
                     : text.rfind(endSignature, text.size() - endBytes);
  if (start == std::string_view::npos ||
      text.size() - start > endBytes + UINT16_MAX)
    return std::nullopt;

  Directory directory;
  if (Cursor locator(archive, start - locatorBytes);
      locator.expect(locatorSignature)) {
    locator.take(4); // The disk.
    Cursor end(archive, locator.read<uint64_t>());
    end.expect(end64Signature);
    end.take(28); // The record's size, versions and disks.
    directory.count = end.read<uint64_t>();
    end.take(8); // The directory's size.
    directory.offset = end.read<uint64_t>();
    return end.ok() ? std::optional(directory) : std::nullopt;
  }
  Cursor end(archive, start + 10);
  directory.count = end.read<uint16_t>();
  end.take(4); // The directory's size.
  directory.offset = end.read<uint32_t>();
  return directory;
}

void applyZip64(std::span<const char> extra,
                std::initializer_list<uint64_t *> fields) {
  for (Cursor records(extra, 0); records.ok();) {
    auto tag = records.read<uint16_t>();
    Cursor record(records.take(records.read<uint16_t>()), 0);
    if (tag != zip64Tag)
      continue;
    for (uint64_t *field : fields)
      if (*field == seeZip64)
        *field = record.read<uint64_t>();
  }
}

Result<ZipMember> readMember(Cursor &entry, std::span<const char> archive) {
  ZipMember member;
  entry.expect(centralSignature);
  entry.take(4); // Versions.
  auto flags = entry.read<uint16_t>();
  member.method = entry.read<uint16_t>();
  entry.take(4); // The time.
  member.checksum = entry.read<uint32_t>();
  uint64_t storedSize = entry.read<uint32_t>();
  member.size = entry.read<uint32_t>();
  auto nameBytes = entry.read<uint16_t>();
  auto extraBytes = entry.read<uint16_t>();
  auto commentBytes = entry.read<uint16_t>();
  entry.take(8); // The disk and attributes.
  uint64_t offset = entry.read<uint32_t>();
  std::span<const char> name = entry.take(nameBytes);
  member.name.assign(name.begin(), name.end());
  applyZip64(entry.take(extraBytes), {&member.size, &storedSize, &offset});
  entry.take(commentBytes);

  Cursor local(archive, offset);
  local.expect(localSignature);
  local.take(22); // What the directory has said.
  size_t skipped = local.read<uint16_t>();
  skipped += local.read<uint16_t>();
  local.take(skipped);
  member.stored = local.take(storedSize);

  if (!entry.ok() || !local.ok())
    return failure("is corrupted: its zip directory does not fit its contents");
  if (flags & encryptedFlag)
    return failure("is encrypted");
  return member;
}

/// Little-endian fields, each as wide as its type.
template <typename... Fields>
std::string pack(Fields... fields) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char *>(&fields), sizeof(fields)), ...);
  return bytes;
}

} // namespace

bool looksLikeZip(std::span<const char> bytes) {
  return std::string_view(bytes.data(), bytes.size()).starts_with("PK");
}

Result<std::vector<ZipMember>> listZip(std::span<const char> archive) {
  std::optional<Directory> directory = findDirectory(archive);
  if (!directory)
    return failure("is cut short or corrupted: it has no zip directory");

  std::vector<ZipMember> members;
  Cursor entries(archive, directory->offset);
  for (uint64_t index = 0; index < directory->count; ++index) {
    Result<ZipMember> member = readMember(entries, archive);
    if (!member.ok())
      return member.status();
    members.push_back(std::move(*member));
  }
  if (entries.expect(centralSignature))
    return failure("is corrupted: its zip directory is miscounted");
  return members;
}

Result<std::span<const char>> extract(const ZipMember &member,
                                      Buffer &storage) {
  std::span<const char> bytes = member.stored;
  if (member.method == deflatedMethod) {
    constexpr uint64_t bestRatio = 1032;
    if (member.size / bestRatio > member.stored.size())
      return failure("is corrupted: its size cannot be true");
    storage = Buffer::allocate(member.size);
    if (!storage)
      return Status{ErrorCode::OutOfMemory,
                    concat("needs ", formatBytes(member.size),
                           ", which cannot be allocated")};
    if (Status status = inflateExactly(bytes, storage.bytes()); !status.ok())
      return status;
    bytes = storage.bytes();
  } else if (member.method != storedMethod) {
    return failure(concat("is compressed by method ", member.method,
                          "; save it with np.savez or np.savez_compressed"));
  }
  if (addToChecksum(0, bytes) != member.checksum)
    return failure("is corrupted: it fails its checksum");
  return bytes;
}

void ZipWriter::emit(std::span<const char> bytes) {
  sink(bytes);
  position += bytes.size();
}

void ZipWriter::add(std::string_view name, std::span<const char> head,
                    std::span<const char> body) {
  uint64_t size = head.size() + body.size();
  uint32_t checksum = addToChecksum(addToChecksum(0, head), body);
  // A fixed time, the first day of 1980, makes equal arrays equal files.
  constexpr uint16_t time = 0, date = 0x21;
  std::string common =
      pack(zip64Version, utf8Flag, storedMethod, time, date, checksum, seeZip64,
           seeZip64, static_cast<uint16_t>(name.size()));

  // Between the length of the zip64 record and the offset lie the length of the
  // comment, the disk and the attributes.
  directory += concat(centralSignature, pack(zip64Version), common,
                      pack(uint16_t{28}, uint16_t{0}, uint64_t{0}, seeZip64),
                      name, pack(zip64Tag, uint16_t{24}, size, size, position));
  ++count;

  emit(concat(localSignature, common, pack(uint16_t{20}), name,
              pack(zip64Tag, uint16_t{16}, size, size)));
  emit(head);
  emit(body);
}

void ZipWriter::finish() {
  constexpr uint32_t disk = 0;
  uint64_t offset = position, size = directory.size();
  emit(directory);
  // NumPy knows an empty archive only by a plain end record at its start.
  if (count > 0) {
    emit(concat(end64Signature, pack(uint64_t{44}, zip64Version, zip64Version,
                                     disk, disk, count, count, size, offset)));
    emit(concat(locatorSignature, pack(disk, offset + size, uint32_t{1})));
  }
  auto shortCount =
      static_cast<uint16_t>(std::min<uint64_t>(count, UINT16_MAX));
  auto shorten = [](uint64_t value) -> uint32_t {
    return std::min<uint64_t>(value, seeZip64);
  };
  emit(concat(endSignature, pack(disk, shortCount, shortCount, shorten(size),
                                 shorten(offset), uint16_t{0})));
}

} // namespace rabbet::npz
