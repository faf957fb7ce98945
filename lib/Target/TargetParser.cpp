#include "rabbet/Target/TargetParser.h"

#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Json.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace rabbet {
namespace {

/// A kind, and the options that the user gave it.
struct Entry {
  const TargetKind *kind;
  std::map<std::string, OptionValue> given = {};

  Error add(const TargetOption &option, StringRef text) {
    Expected<OptionValue> value = option.parse(text);
    if (!value)
      return prefixError("target '" + kind->name + "'", value.takeError());
    if (!given.emplace(option.name, *value).second)
      return makeError("the " + kind->name + " option '" + option.name +
                       "' is given twice");
    return Error::success();
  }
};

class TargetParser {
public:
  explicit TargetParser(const TargetRegistry &registry) : registry(registry) {}

  Error parse(StringRef text) {
    text = text.trim();
    bool isInlineJson = text.starts_with("{") || text.starts_with("[");
    if (!isInlineJson && (!text.ends_with(".json") || text.contains('=')))
      return parseText(text);
    Expected<json::Value> json =
        isInlineJson ? parseJson(text) : readJsonFile(text);
    if (!json)
      return prefixError("in the target", json.takeError());
    return parseJsonValue(*json);
  }

  std::vector<Entry> entries;

private:
  Error startEntry(StringRef name) {
    Expected<const TargetKind *> kind = registry.get(name);
    if (!kind)
      return kind.takeError();
    entries.push_back({*kind});
    return Error::success();
  }

  static bool endsWord(char c) { return isSpace(c) || c == ','; }

  Error parseText(StringRef text) {
    rest = text;
    if (rest.empty())
      return Error::success();
    do {
      rest = rest.ltrim();
      StringRef name = rest.take_until(endsWord);
      if (name.empty() || name.starts_with("-"))
        return makeError("expected a target's name " + describeRest() +
                         " in '" + text + "'");
      if (Error error = startEntry(name))
        return error;
      rest = rest.drop_front(name.size()).ltrim();
      for (; rest.starts_with("-"); rest = rest.ltrim())
        if (Error error = parseOption(entries.back()))
          return error;
    } while (rest.consume_front(","));
    if (!rest.empty())
      return makeError("expected ',' or -OPTION=VALUE " + describeRest() +
                       " in '" + text + "'");
    return Error::success();
  }

  std::string describeRest() const {
    return rest.empty() ? "at the end" : "before '" + rest.str() + "'";
  }

  Error parseOption(Entry &entry) {
    if (!rest.consume_front("--"))
      rest = rest.drop_front();
    StringRef name =
        rest.take_until([](char c) { return endsWord(c) || c == '='; });
    rest = rest.drop_front(name.size());
    Expected<const TargetOption *> found = entry.kind->getOption(name);
    if (!found)
      return found.takeError();
    const TargetOption &option = **found;

    if (!rest.consume_front("=")) {
      if (std::holds_alternative<bool>(option.defaultValue))
        return entry.add(option, "true");
      return makeError("the " + entry.kind->name + " option '" + name +
                       "' needs a value: write -" + name + "=VALUE");
    }
    Expected<std::string> value =
        parseValue(std::holds_alternative<StringList>(option.defaultValue));
    return value ? entry.add(option, *value) : value.takeError();
  }

  /// A comma ends the entry, unless it is in a list and an item follows at
  /// once.
  Expected<std::string> parseValue(bool isList) {
    std::string value;
    while (!rest.empty()) {
      char c = rest.front();
      if (endsWord(c) &&
          !(isList && c == ',' && rest.size() > 1 && !isSpace(rest[1])))
        break;
      rest = rest.drop_front();
      if (c != '"' && c != '\'')
        value += c;
      else if (Error error = parseQuoted(c, value))
        return error;
    }
    return value;
  }

  /// Double quotes have the escapes \", \\ and \xHH.
  Error parseQuoted(char quote, std::string &value) {
    StringRef start = rest;
    while (!rest.empty()) {
      char c = rest.front();
      rest = rest.drop_front();
      if (c == quote)
        return Error::success();
      uint8_t byte;
      if (quote == '"' && c == '\\' &&
          (rest.starts_with("\"") || rest.starts_with("\\"))) {
        c = rest.front();
        rest = rest.drop_front();
      } else if (quote == '"' && c == '\\' && rest.size() > 2 &&
                 rest[0] == 'x' &&
                 tryGetHexFromNibbles(rest[1], rest[2], byte)) {
        c = static_cast<char>(byte);
        rest = rest.drop_front(3);
      }
      value += c;
    }
    return makeError("missing " + Twine(quote) + " after '" + start +
                     "' in the target");
  }

  Error parseJsonValue(const json::Value &json) {
    if (std::optional<StringRef> text = json.getAsString())
      return parseText(text->trim());
    if (const json::Array *array = json.getAsArray()) {
      for (const json::Value &item : *array)
        if (Error error = parseJsonValue(item))
          return error;
      return Error::success();
    }

    const json::Object *object = json.getAsObject();
    std::optional<StringRef> kind =
        object ? object->getString("kind") : std::nullopt;
    if (!kind)
      return makeError(
          "a target in JSON is an object with a \"kind\", which is a string");
    if (Error error = startEntry(*kind))
      return error;
    for (const std::string &key : getSortedKeys(*object))
      if (key != "kind" && key != "host")
        if (Error error =
                parseJsonOption(entries.back(), key, *object->get(key)))
          return error;
    const json::Value *host = object->get("host");
    return host ? parseJsonValue(*host) : Error::success();
  }

  static Error parseJsonOption(Entry &entry, StringRef name,
                               const json::Value &json) {
    Expected<const TargetOption *> option = entry.kind->getOption(name);
    if (!option)
      return option.takeError();
    ArrayRef<json::Value> items = json;
    const json::Array *array = json.getAsArray();
    if (array && std::holds_alternative<StringList>((*option)->defaultValue))
      items = {array->data(), array->size()};
    StringList texts;
    for (const json::Value &item : items) {
      std::optional<std::string> text = getScalarText(item);
      if (!text)
        return makeError("the " + entry.kind->name + " option '" + name +
                         "' takes a value of type " + (*option)->getTypeName());
      texts.push_back(*text);
    }
    return entry.add(**option, join(texts, ","));
  }

  const TargetRegistry &registry;
  StringRef rest;
};

Error checkOrder(ArrayRef<Entry> entries) {
  for (auto [index, entry] : enumerate(entries)) {
    const std::string &name = entry.kind->name;
    for (const Entry &earlier : entries.take_front(index)) {
      if (earlier.kind == entry.kind)
        return makeError("the target '" + name + "' is given twice");
      if (earlier.kind->role == TargetRole::Host &&
          entry.kind->role == TargetRole::Host)
        return makeError("'" + earlier.kind->name + "' and '" + name +
                         "' are both hosts; give one");
      if (earlier.kind->role > entry.kind->role)
        return makeError(
            "put '" + name + "' before '" + earlier.kind->name +
            "': libraries come first, then devices, then the host");
    }
  }
  return Error::success();
}

Error applyOverride(const TargetOverride &override,
                    const TargetRegistry &registry,
                    std::vector<Entry> &entries) {
  Expected<const TargetKind *> kind = registry.get(override.kind);
  if (!kind)
    return kind.takeError();
  auto entry = std::ranges::find(entries, *kind, &Entry::kind);
  if (entry == entries.end())
    return makeError("--target-" + override.kind + "-" + override.option +
                     " is an option of '" + override.kind +
                     "', which is not in --target; add it there");
  Expected<const TargetOption *> option = (*kind)->getOption(override.option);
  if (!option)
    return option.takeError();
  if (override.isDefault && entry->given.contains((*option)->name))
    return Error::success();
  entry->given.erase((*option)->name);
  return entry->add(**option, override.value);
}

} // namespace

Expected<Targets> parseTargets(StringRef text, const TargetRegistry &registry,
                               ArrayRef<TargetOverride> overrides) {
  TargetParser parser(registry);
  if (Error error = parser.parse(text))
    return error;
  std::vector<Entry> &entries = parser.entries;
  if (Error error = checkOrder(entries))
    return error;
  if (entries.empty() || entries.back().kind->role != TargetRole::Host)
    entries.push_back({&registry.getDefaultHost()});
  for (const TargetOverride &override : overrides)
    if (Error error = applyOverride(override, registry, entries))
      return error;

  Targets targets;
  for (const Entry &entry : entries) {
    Target &target = targets.emplace_back(*entry.kind);
    for (const auto &[option, value] : entry.given)
      target.set(option, value);
    if (entry.kind->resolve)
      if (Error error = entry.kind->resolve(target))
        return error;
  }
  return targets;
}

} // namespace rabbet
