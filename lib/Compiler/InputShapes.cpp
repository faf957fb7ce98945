#include "rabbet/Compiler/Module.h"
#include "rabbet/Support/Errors.h"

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

static Expected<std::vector<int64_t>> parseSizes(StringRef name,
                                                 StringRef text) {
  std::vector<int64_t> sizes;
  if (text.trim().empty())
    return sizes;
  for (StringRef item : split(text, ',')) {
    int64_t size;
    if (!to_integer(item.trim(), size, 10) || size < -1)
      return makeError(
          "'" + item.trim() + "' in the shape of '" + name +
          "' is not a size; give a number, or -1 to leave it open");
    sizes.push_back(size);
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
    Expected<std::vector<int64_t>> sizes = parseSizes(*name, inside);
    if (!sizes)
      return sizes.takeError();
    if (!shapes.emplace(*name, *sizes).second)
      return makeError("the shape of '" + *name + "' is given twice");
    text = after.ltrim(" \t\r\n,;");
  } while (!text.empty());
  return Error::success();
}

} // namespace rabbet
