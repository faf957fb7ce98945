#include "rabbet/Support/Errors.h"

#include "rabbet/Base/Spelling.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

Error rabbet::makeError(const Twine &message) {
  return createStringError(message);
}

Error rabbet::prefixError(const Twine &prefix, Error error) {
  return handleErrors(std::move(error), [&](const ErrorInfoBase &each) {
    return makeError(prefix + ": " + each.message());
  });
}

std::string rabbet::suggestName(StringRef name, ArrayRef<std::string> known) {
  std::string suggestion =
      runtime::didYouMean(name, {known.data(), known.size()});
  return suggestion.empty() ? "." : suggestion;
}

Error rabbet::makeUnknownNameError(const Twine &what, StringRef name,
                                   ArrayRef<std::string> known) {
  return makeError(
      "unknown " + what + " '" + name + "'" + suggestName(name, known) +
      (known.empty() ? " There are none." : " Choices: " + join(known, ", ")));
}
