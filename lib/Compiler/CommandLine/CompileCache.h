// Keeps what `rabbet run` has compiled, so that the next run starts at once.

#ifndef RABBET_LIB_COMPILER_COMMANDLINE_COMPILECACHE_H
#define RABBET_LIB_COMPILER_COMMANDLINE_COMPILECACHE_H

#include "rabbet/Base/Files.h"
#include "rabbet/Compiler/Settings.h"

namespace rabbet::cli {

/// Covers all that decides the artifact: the compiler's build, this CPU, the
/// flags, and the contents of every file that is read. There is none for a
/// compile that does more than make an artifact, or that reads from a pipe.
std::optional<std::string> getCacheKey(const Settings &settings);

/// What a compile has printed, for a hit to print again.
struct Transcript {
  std::string messages;
  std::string results;
};

/// A folder that any number of processes share. Files appear whole or not at
/// all, and one that cannot be read or written is only a miss.
class CompileCache {
public:
  /// Fails if `RABBET_CACHE_MB` is not a number.
  static llvm::Expected<CompileCache> open();

  bool isEnabled() const { return !folder.empty() && maxBytes > 0; }

  std::optional<runtime::FileContents> find(llvm::StringRef key,
                                            Transcript &transcript) const;

  /// Gives the saved artifact, and drops those used longest ago to make room.
  std::optional<runtime::FileContents> add(llvm::StringRef key,
                                           const CompiledModel &model,
                                           const Transcript &transcript) const;

private:
  std::string getPath(llvm::StringRef key, llvm::StringRef suffix) const;
  bool isPrivate() const;
  void trim() const;

  std::string folder;
  uint64_t maxBytes = 0;
};

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_COMPILECACHE_H
