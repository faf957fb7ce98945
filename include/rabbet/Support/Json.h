// Reads the JSON that people write.

#ifndef RABBET_SUPPORT_JSON_H
#define RABBET_SUPPORT_JSON_H

#include "llvm/Support/JSON.h"

namespace rabbet {

/// Also takes UTF-16 and a byte order mark, as Windows writes them. A key that
/// comes twice is an error, since one of its values would be lost.
llvm::Expected<llvm::json::Value> parseJson(llvm::StringRef text);

/// Messages name the file.
llvm::Expected<llvm::json::Value> readJsonFile(llvm::StringRef path);

/// In alphabetical order, where the object itself has none.
std::vector<std::string> getSortedKeys(const llvm::json::Object &object);

/// A string, number or boolean as it would be written in a flag.
std::optional<std::string> getScalarText(const llvm::json::Value &value);

} // namespace rabbet

#endif // RABBET_SUPPORT_JSON_H
