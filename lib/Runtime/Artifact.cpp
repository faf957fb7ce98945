#include "rabbet/Runtime/Artifact.h"

#include "rabbet/Base/Abi.h"
#include "rabbet/Base/FileFormats.h"
#include "rabbet/Base/Files.h"
#include "rabbet/Base/Text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace rabbet::runtime {
namespace {

static_assert(std::endian::native == std::endian::little,
              "the header is copied to and from the file as it is");

/// As in PNG, the bytes after the name show a transfer in text mode.
constexpr std::array<char, 8> magicBytes = {'\x89', 'R',  'B',    'T',
                                            '\r',   '\n', '\x1a', '\n'};

constexpr uint64_t weightsAlignment = 4096;

struct Section {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
  bool liesWithin(uint64_t limit) const {
    return offset <= limit && size <= limit - offset;
  }
};

struct Header {
  std::array<char, 8> magic = magicBytes;
  uint32_t formatVersion = artifactVersion;
  uint32_t abiVersion = abi::version;
  Section description;
  Section code;
  Section weights;
  uint64_t bodyChecksum = 0;
  uint64_t headerChecksum = 0;

  uint64_t computeChecksum() const {
    return XXH3_64bits(this, offsetof(Header, headerChecksum));
  }
};
static_assert(sizeof(Header) == 80);

/// An artifact that has been laid out but not copied anywhere.
class Image {
public:
  static Result<Image> layOut(const ArtifactContents &contents);

  uint64_t size() const { return header.weights.end(); }

  void emit(const ByteSink &sink) const {
    sink({reinterpret_cast<const char *>(&header), sizeof(header)});
    emitBody(sink);
  }

private:
  void emitBody(const ByteSink &sink) const;

  Header header;
  std::string json;
  std::span<const char> code;
  std::vector<WeightChunk> weights;
};

Result<Image> Image::layOut(const ArtifactContents &contents) {
  Image image;
  image.json = toJson(contents.description);
  // Reading it back refuses all that the loader would.
  if (Result<Description> parsed = parseDescription(image.json); !parsed.ok())
    return Status{ErrorCode::InvalidArgument,
                  "cannot describe the model: " + parsed.status().message};
  image.code = contents.code;
  image.weights = contents.weights;
  std::ranges::sort(image.weights, {}, [](const WeightChunk &chunk) {
    return std::pair(chunk.offset, chunk.bytes.size());
  });

  Header &header = image.header;
  header.description = {sizeof(Header), image.json.size()};
  header.code = {header.description.end(), image.code.size()};
  header.weights.offset = (header.code.end() + weightsAlignment - 1) /
                          weightsAlignment * weightsAlignment;
  for (const WeightChunk &chunk : image.weights) {
    if (chunk.offset < header.weights.size)
      return Status{ErrorCode::InvalidArgument,
                    concat("two weights overlap at offset ", chunk.offset)};
    header.weights.size = chunk.offset + chunk.bytes.size();
  }

  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  image.emitBody([&](std::span<const char> bytes) {
    XXH3_64bits_update(&state, bytes.data(), bytes.size());
  });
  header.bodyChecksum = XXH3_64bits_digest(&state);
  header.headerChecksum = header.computeChecksum();
  return image;
}

void Image::emitBody(const ByteSink &sink) const {
  uint64_t position = sizeof(Header);
  auto emitAt = [&](uint64_t offset, std::span<const char> bytes) {
    static constexpr std::array<char, weightsAlignment> zeros = {};
    while (position < offset) {
      size_t gap = std::min<uint64_t>(offset - position, zeros.size());
      sink({zeros.data(), gap});
      position += gap;
    }
    if (!bytes.empty())
      sink(bytes);
    position += bytes.size();
  };
  emitAt(header.description.offset, json);
  emitAt(header.code.offset, code);
  for (const WeightChunk &chunk : weights)
    emitAt(header.weights.offset + chunk.offset, chunk.bytes);
  emitAt(size(), {});
}

Status invalid(const std::string &name, std::string_view why) {
  return {ErrorCode::InvalidArtifact,
          concat(name, " is ", why, "; copy or compile it again")};
}

Status tooNew(const std::string &name, std::string_view what, int64_t found,
              int64_t known) {
  return {ErrorCode::Unsupported,
          concat(name, " has ", what, " version ", found,
                 ", but this runtime knows versions up to ", known,
                 "; update Rabbet or compile the model again")};
}

Result<Header> parseHeader(std::span<const char> bytes,
                           const std::string &name) {
  if (bytes.empty())
    return invalid(name, "empty");
  if (!looksLikeArtifact(bytes))
    return Status{ErrorCode::InvalidArtifact,
                  concat(name, " ",
                         describeWrongFormat(
                             bytes, "a Rabbet artifact",
                             "`rabbet compile` makes one from an ONNX model"))};
  Header header;
  if (bytes.size() < sizeof(header))
    return invalid(name, "cut short");
  std::memcpy(&header, bytes.data(), sizeof(header));

  // Before the checksum, which a later format may move.
  if (header.formatVersion > artifactVersion)
    return tooNew(name, "format", header.formatVersion, artifactVersion);
  if (header.headerChecksum != header.computeChecksum())
    return invalid(name, "corrupted: its header fails its checksum");
  if (header.abiVersion > abi::version)
    return tooNew(name, "ABI", header.abiVersion, abi::version);
  if (header.abiVersion < abi::oldestVersion)
    return Status{ErrorCode::Unsupported,
                  concat(name, " has ABI version ", header.abiVersion,
                         ", which no release wrote; compile the model again")};

  if (bytes.size() < header.weights.end())
    return invalid(name, concat("cut short: it has ", bytes.size(), " of ",
                                header.weights.end(), " bytes"));
  if (bytes.size() > header.weights.end())
    return invalid(name, concat("corrupted: it has ", bytes.size(),
                                " bytes instead of ", header.weights.end()));
  if (!header.description.liesWithin(bytes.size()) ||
      !header.code.liesWithin(bytes.size()) ||
      !header.weights.liesWithin(bytes.size()) ||
      header.weights.offset % weightsAlignment != 0)
    return invalid(name, "corrupted: its sections are misplaced");
  return header;
}

} // namespace

Status writeArtifact(const ArtifactContents &contents,
                     const std::string &path) {
  Result<Image> image = Image::layOut(contents);
  if (!image.ok())
    return image.status();
  return writeFile(path, [&](const ByteSink &sink) { image->emit(sink); });
}

Result<std::string> serializeArtifact(const ArtifactContents &contents) {
  Result<Image> image = Image::layOut(contents);
  if (!image.ok())
    return image.status();
  std::string bytes;
  bytes.reserve(image->size());
  image->emit([&](std::span<const char> part) {
    bytes.append(part.data(), part.size());
  });
  return bytes;
}

bool looksLikeArtifact(std::span<const char> bytes) {
  size_t length = std::min(bytes.size(), magicBytes.size());
  return length > 0 &&
         std::memcmp(bytes.data(), magicBytes.data(), length) == 0;
}

Result<Artifact> parseArtifact(std::span<const char> bytes,
                               const std::string &name) {
  Result<Header> header = parseHeader(bytes, name);
  if (!header.ok())
    return header.status();

  // This also faults the weights in, which the first run would have to do.
  std::span<const char> body = bytes.subspan(sizeof(Header));
  if (header->bodyChecksum != XXH3_64bits(body.data(), body.size()))
    return invalid(name, "corrupted: its contents fail their checksum");

  auto slice = [&](Section section) {
    return bytes.subspan(section.offset, section.size);
  };
  std::span<const char> json = slice(header->description);
  Result<Description> description =
      parseDescription({json.data(), json.size()});
  if (!description.ok())
    return invalid(name, "wrongly described: " + description.status().message);
  uint64_t weightBytes = header->weights.size;
  for (const ModuleDescription &module : description->modules)
    for (auto [offset, length] : module.blobs)
      if (static_cast<uint64_t>(offset) > weightBytes ||
          static_cast<uint64_t>(length) > weightBytes - offset)
        return invalid(name,
                       "wrongly described: a blob lies outside the weights");
  return Artifact{std::move(*description), slice(header->code),
                  slice(header->weights)};
}

} // namespace rabbet::runtime
