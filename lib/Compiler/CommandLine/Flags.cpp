#include "Flags.h"

#include "rabbet/Compiler/Settings.h"
#include "rabbet/Support/Errors.h"

using namespace llvm;

char rabbet::UsageError::ID;

namespace rabbet::cli {

static std::optional<bool> parseBool(StringRef text) {
  if (text.equals_insensitive("true") || text == "1")
    return true;
  if (text.equals_insensitive("false") || text == "0")
    return false;
  return std::nullopt;
}

static const Flag *findIf(const FlagTable &table,
                          function_ref<bool(const Flag &)> matches) {
  for (const FlagGroup &group : table)
    for (const Flag &flag : group.flags)
      if (matches(flag))
        return &flag;
  return nullptr;
}

const Flag *findFlag(const FlagTable &table, StringRef name) {
  std::string dashed = name.str();
  llvm::replace(dashed, '_', '-');
  return findIf(table, [&](const Flag &flag) { return flag.name == dashed; });
}

bool isFlag(StringRef word) { return word.size() > 1 && word.front() == '-'; }

static bool continuesList(StringRef word) {
  return !isFlag(word) && !word.ends_with(".onnx") &&
         !word.ends_with(".mlir") && !word.ends_with(".mlirbc");
}

/// The flag that `word` starts with, and the value that is attached to it.
static std::pair<const Flag *, std::optional<StringRef>>
splitWord(const FlagTable &table, StringRef word) {
  bool isLong = word.starts_with("--");
  StringRef text = word.drop_front(isLong ? 2 : 1);
  auto [name, value] = text.split('=');
  std::optional<StringRef> attached;
  if (text.contains('='))
    attached = value;
  const Flag *flag = findFlag(table, name);
  if (flag || isLong)
    return {flag, attached};

  flag = findIf(table,
                [&](const Flag &flag) { return flag.letter == text.front(); });
  if (name.size() == 1)
    return {flag, attached};
  // "-O2", but a misspelt "-output" is not "-o utput".
  return {isDigit(text[1]) ? flag : nullptr, text.drop_front()};
}

Expected<ParsedWords> parseWords(const FlagTable &table,
                                 ArrayRef<std::string> words) {
  ParsedWords parsed;
  while (!words.empty()) {
    StringRef word = words.consume_front();
    if (word == "--") {
      for (StringRef operand : words)
        parsed.others.push_back(isFlag(operand) ? "./" + operand.str()
                                                : operand.str());
      break;
    }
    const Flag *flag = nullptr;
    std::optional<StringRef> value;
    if (isFlag(word))
      std::tie(flag, value) = splitWord(table, word);
    if (!flag) {
      parsed.others.push_back(word.str());
      continue;
    }

    bool isList = flag->arity == Arity::List;
    if (!value && (flag->arity == Arity::Value || isList)) {
      if (words.empty() || (StringRef(words.front()).starts_with("--") &&
                            splitWord(table, words.front()).first))
        return make_error<UsageError>(word + " needs a value");
      value = words.consume_front();
    }
    if (!value && flag->arity == Arity::Switch)
      value = !words.empty() && parseBool(words.front())
                  ? StringRef(words.consume_front())
                  : "true";
    parsed.uses.push_back({flag, value.value_or("").str()});
    while (isList && !words.empty() && continuesList(words.front()))
      parsed.uses.push_back({flag, words.consume_front()});
  }
  return parsed;
}

std::vector<std::string> getFlagNames(const FlagTable &table,
                                      StringRef prefix) {
  std::vector<std::string> names;
  for (const FlagGroup &group : table)
    for (const Flag &flag : group.flags)
      if (!flag.help.empty())
        names.push_back(prefix.str() + flag.name);
  return names;
}

std::string printHelpRow(StringRef left, StringRef right) {
  constexpr size_t column = 30, width = 80;
  std::string text, line = "  " + left.str();
  if (line.size() + 2 > column)
    text = std::exchange(line, "") + "\n";
  for (StringRef word : split(right, ' ')) {
    if (line.size() > column && line.size() + 1 + word.size() > width)
      text += std::exchange(line, "") + "\n";
    line.resize(std::max(column, line.size() + 1), ' ');
    line += word;
  }
  return text + line + "\n";
}

std::string printHelp(const FlagTable &table) {
  std::string text;
  for (const FlagGroup &group : table) {
    std::string rows;
    for (const Flag &flag : group.flags) {
      if (flag.help.empty())
        continue;
      std::string left =
          flag.letter ? std::string{'-', flag.letter} + ", " : "";
      left += "--" + flag.name;
      if (!flag.valueName.empty())
        left += flag.arity == Arity::Value || flag.arity == Arity::List
                    ? " " + flag.valueName
                    : "[=" + flag.valueName + "]";
      rows += printHelpRow(left, flag.help);
    }
    if (!rows.empty())
      text += "\n" + group.title + ":\n" + rows;
  }
  return text;
}

std::function<Error(StringRef)> store(std::string &variable) {
  return [&variable](StringRef value) -> Error {
    if (value.empty())
      return make_error<UsageError>("the value is empty");
    variable = value;
    return Error::success();
  };
}

std::function<Error(StringRef)> store(bool &variable) {
  return [&variable](StringRef value) -> Error {
    std::optional<bool> flag = parseBool(value);
    if (!flag)
      return make_error<UsageError>("expected true or false, not '" + value +
                                    "'");
    variable = *flag;
    return Error::success();
  };
}

std::function<Error(StringRef)> appendItems(std::vector<std::string> &list) {
  return [&list](StringRef value) {
    for (StringRef item : split(value, ','))
      if (!item.trim().empty())
        list.push_back(item.trim().str());
    return Error::success();
  };
}

} // namespace rabbet::cli
