// Reads files by mapping them, and writes them all or not at all.

#ifndef RABBET_BASE_FILES_H
#define RABBET_BASE_FILES_H

#include "rabbet/Base/Buffer.h"
#include "rabbet/Base/Status.h"

#include <functional>

namespace rabbet::runtime {

/// Read-only bytes, aligned to `abi::alignment`.
class FileContents {
public:
  /// Maps a regular file, and reads anything else (a pipe) to its end.
  static Result<FileContents> open(const std::string &path);
  static Result<FileContents> copy(std::span<const char> bytes);

  std::span<const char> bytes() const { return contents; }

private:
  FileContents(std::shared_ptr<const void> owner,
               std::span<const char> contents)
      : owner(std::move(owner)), contents(contents) {}

  std::shared_ptr<const void> owner;
  std::span<const char> contents;
};

/// Appends bytes to something.
using ByteSink = std::function<void(std::span<const char>)>;

/// Writes what `produce` gives to its sink. The file gets its name only when it
/// is complete, so an earlier one survives a failure, a full disk or a signal,
/// and whoever has mapped that one can go on using it.
Status writeFile(const std::string &path,
                 const std::function<void(const ByteSink &)> &produce);
Status writeFile(const std::string &path, std::span<const char> bytes);

} // namespace rabbet::runtime

#endif // RABBET_BASE_FILES_H
