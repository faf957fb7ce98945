#include "rabbet/Support/Errors.h"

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
  const std::string *nearest = nullptr;
  // In half edits.
  size_t limit = name.size() + 3;
  for (const std::string &candidate : known) {
    size_t distance = 2 * name.edit_distance_insensitive(candidate);
    // "fuse" is far from "graph-fuse" in letters, but not in meaning.
    if (name.size() > 2 && StringRef(candidate).contains_insensitive(name))
      distance = std::min<size_t>(distance, 3);
    if (distance < limit && distance < 2 * candidate.size()) {
      nearest = &candidate;
      limit = distance;
    }
  }
  return nearest ? "; did you mean '" + *nearest + "'?" : ".";
}

Error rabbet::makeUnknownNameError(const Twine &what, StringRef name,
                                   ArrayRef<std::string> known) {
  return makeError(
      "unknown " + what + " '" + name + "'" + suggestName(name, known) +
      (known.empty() ? " There are none." : " Choices: " + join(known, ", ")));
}
