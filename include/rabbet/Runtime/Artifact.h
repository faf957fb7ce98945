// Writes and reads the .rbt format, which docs/artifact.md specifies.

#ifndef RABBET_RUNTIME_ARTIFACT_H
#define RABBET_RUNTIME_ARTIFACT_H

#include "rabbet/Base/Description.h"

namespace rabbet::runtime {

inline constexpr uint32_t artifactVersion = 1;

struct WeightChunk {
  /// From the `weights` pointer that the entry function gets.
  uint64_t offset = 0;
  std::span<const char> bytes;
};

/// What goes into an artifact. Code and weights are borrowed. Equal contents
/// give equal bytes.
struct ArtifactContents {
  Description description;

  /// An ELF shared object that exports `abi::entryName`.
  std::span<const char> code;

  /// In any order, not overlapping. The gaps hold zeros.
  std::vector<WeightChunk> weights;
};

/// If this fails or is interrupted, an earlier file at `path` stays as it was.
Status writeArtifact(const ArtifactContents &contents, const std::string &path);

Result<std::string> serializeArtifact(const ArtifactContents &contents);

/// The parts of an intact artifact, pointing into its bytes.
struct Artifact {
  Description description;
  std::span<const char> code;
  std::span<const char> weights;
};

/// Checks the version and the checksums; runs no code. `name` is what messages
/// call the bytes: "'model.rbt'".
Result<Artifact> parseArtifact(std::span<const char> bytes,
                               const std::string &name);

/// Whether the bytes start as an artifact does.
bool looksLikeArtifact(std::span<const char> bytes);

} // namespace rabbet::runtime

#endif // RABBET_RUNTIME_ARTIFACT_H
