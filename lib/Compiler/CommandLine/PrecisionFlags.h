#ifndef RABBET_LIB_COMPILER_COMMANDLINE_PRECISIONFLAGS_H
#define RABBET_LIB_COMPILER_COMMANDLINE_PRECISIONFLAGS_H

#include "rabbet/Base/Flags.h"
#include "rabbet/Compiler/PrecisionOptions.h"

namespace rabbet::cli {

/// `options` must outlive the flags.
FlagGroup getPrecisionFlags(PrecisionOptions &options);

/// Refuses an empty list, which would otherwise stand for the default ops.
runtime::Status checkMixedPrecisionOps(llvm::StringRef list);

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_PRECISIONFLAGS_H
