#include "rabbet/Support/Json.h"

#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

/// Finds what LLVM's parser does not survive or does not report. Syntax errors
/// are left to it.
static Error checkKeysAndDepth(StringRef text) {
  constexpr size_t maxDepth = 64;
  std::vector<StringSet<>> scopes;
  StringRef lastString;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '"') {
      size_t start = ++i;
      while (i < text.size() && text[i] != '"')
        i += text[i] == '\\' ? 2 : 1;
      lastString = text.slice(start, i);
    } else if (c == '{' || c == '[') {
      if (scopes.size() == maxDepth)
        return rabbet::makeError("the JSON is nested too deeply");
      scopes.emplace_back();
    } else if (!scopes.empty() && (c == '}' || c == ']')) {
      scopes.pop_back();
    } else if (!scopes.empty() && c == ':' &&
               !scopes.back().insert(lastString).second) {
      return rabbet::makeError("the key '" + lastString + "' is given twice");
    }
  }
  return Error::success();
}

Expected<json::Value> rabbet::parseJson(StringRef text) {
  std::string converted;
  ArrayRef<char> bytes(text.data(), text.size());
  if (hasUTF16ByteOrderMark(bytes) &&
      convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xEF\xBB\xBF");

  if (Error error = checkKeysAndDepth(text))
    return error;
  Expected<json::Value> value = json::parse(text);
  if (!value)
    return makeError("not valid JSON " + toString(value.takeError()));
  return value;
}

Expected<json::Value> rabbet::readJsonFile(StringRef path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return makeError("cannot read '" + path +
                     "': " + file.getError().message());
  Expected<json::Value> value = parseJson((*file)->getBuffer());
  if (!value)
    return prefixError("'" + path + "'", value.takeError());
  return value;
}

std::vector<std::string> rabbet::getSortedKeys(const json::Object &object) {
  std::vector<std::string> keys;
  for (const auto &[key, value] : object)
    keys.push_back(key.str());
  llvm::sort(keys);
  return keys;
}

std::optional<std::string> rabbet::getScalarText(const json::Value &value) {
  if (std::optional<StringRef> text = value.getAsString())
    return text->str();
  if (value.getAsBoolean() || value.getAsNumber())
    return formatv("{0}", value).str();
  return std::nullopt;
}
