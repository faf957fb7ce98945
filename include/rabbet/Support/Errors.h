// Errors about what the user asked for. A message reads well after "error: ".

#ifndef RABBET_SUPPORT_ERRORS_H
#define RABBET_SUPPORT_ERRORS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace rabbet {

llvm::Error makeError(const llvm::Twine &message);

/// Puts "`prefix`: " before the message of `error`.
llvm::Error prefixError(const llvm::Twine &prefix, llvm::Error error);

/// "; did you mean 'x'?" if one of `known` is near enough to `name`, or else
/// ".".
std::string suggestName(llvm::StringRef name,
                        llvm::ArrayRef<std::string> known);

/// "unknown `what` 'name'; did you mean 'x'? Choices: x, y"
llvm::Error makeUnknownNameError(const llvm::Twine &what, llvm::StringRef name,
                                 llvm::ArrayRef<std::string> known);

} // namespace rabbet

#endif // RABBET_SUPPORT_ERRORS_H
