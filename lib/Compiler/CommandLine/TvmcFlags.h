// The flags of `tvmc compile` that Rabbet has no use for.

#ifndef RABBET_LIB_COMPILER_COMMANDLINE_TVMCFLAGS_H
#define RABBET_LIB_COMPILER_COMMANDLINE_TVMCFLAGS_H

#include "rabbet/Base/Flags.h"
#include "llvm/ADT/StringRef.h"

namespace rabbet::cli {

/// Each adds a note, or fails with what to do instead.
FlagGroup getTvmcFlags(std::vector<std::string> &notes);

/// The same for those that `tvmc` makes up, like `--executor-aot-link-params`.
/// Empty for any other name.
llvm::StringRef explainTvmcFlag(llvm::StringRef name);

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_TVMCFLAGS_H
