#include "rabbet/Pipeline/Module.h"
#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace rabbet {

/// A name may hold any character, so it ends only at a colon before a bracket.
static std::optional<StringRef> takeName(StringRef &text) {
  bool quoted = text.starts_with("\"") || text.starts_with("'");
  size_t start = quoted ? text.find(text.front(), 1) : 0;
  for (size_t colon = text.find(':', start); colon != StringRef::npos;
       colon = text.find(':', colon + 1)) {
    StringRef after = text.drop_front(colon + 1).ltrim();
    if (!after.consume_front("["))
      continue;
    StringRef name = text.take_front(colon).rtrim();
    if (name.empty() || (quoted && name.size() != start + 1))
      return std::nullopt;
    text = after;
    return quoted ? name.slice(1, start) : name;
  }
  return std::nullopt;
}

/// Nothing that could be a mistyped number, or a formula, is a name.
static bool isSymbolName(StringRef text) {
  auto isLetter = [](char c) { return isAlpha(c) || c == '_' || !isASCII(c); };
  return text == "?" ||
         (!text.empty() && isLetter(text.front()) && all_of(text, [&](char c) {
           return isLetter(c) || isDigit(c) || c == '.';
         }));
}

static Expected<InputShapes::mapped_type> parseSizes(StringRef name,
                                                     StringRef text) {
  InputShapes::mapped_type sizes;
  if (text.trim().empty())
    return sizes;
  for (StringRef item : split(text, ',')) {
    item = item.trim();
    int64_t size;
    if (to_integer(item, size, 10) && size >= -1)
      sizes.emplace_back(size);
    else if (isSymbolName(item))
      sizes.emplace_back(item.str());
    else
      return makeError("'" + item + "' in the shape of '" + name +
                       "' is not a size; give a number, a name such as "
                       "batch, or -1 to keep the model's");
  }
  return sizes;
}

Error parseInputShapes(StringRef text, InputShapes &shapes) {
  text = text.trim();
  do {
    std::optional<StringRef> name = takeName(text);
    if (!name)
      return makeError("expected a shape like x:[1,3,224,224], not '" + text +
                       "'");
    if (!text.contains(']'))
      return makeError("missing ']' after the shape of '" + *name + "'");
    auto [inside, after] = text.split(']');
    Expected<InputShapes::mapped_type> sizes = parseSizes(*name, inside);
    if (!sizes)
      return sizes.takeError();
    if (!shapes.emplace(*name, *sizes).second)
      return makeError("the shape of '" + *name + "' is given twice");
    text = after.ltrim(" \t\r\n,;");
  } while (!text.empty());
  return Error::success();
}

} // namespace rabbet
