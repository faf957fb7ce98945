#include "rabbet/Base/Flags.h"

#include <algorithm>
#include <cctype>

using namespace rabbet::runtime;

namespace rabbet::cli {

static std::vector<std::string_view> split(std::string_view text,
                                           char separator) {
  std::vector<std::string_view> parts;
  for (size_t end; (end = text.find(separator)) != text.npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::optional<bool> parseBool(std::string_view text) {
  auto is = [&](std::string_view word) {
    return std::ranges::equal(text, word, [](unsigned char given, char letter) {
      return std::tolower(given) == letter;
    });
  };
  if (is("true") || is("1"))
    return true;
  if (is("false") || is("0"))
    return false;
  return std::nullopt;
}

template <typename Test>
static const Flag *findIf(const FlagTable &table, Test matches) {
  for (const FlagGroup &group : table)
    for (const Flag &flag : group.flags)
      if (matches(flag))
        return &flag;
  return nullptr;
}

const Flag *findFlag(const FlagTable &table, std::string_view name) {
  std::string dashed(name);
  std::ranges::replace(dashed, '_', '-');
  return findIf(table, [&](const Flag &flag) { return flag.name == dashed; });
}

bool isFlag(std::string_view word) {
  return word.size() > 1 && word.front() == '-';
}

static bool isFlagOrModel(std::string_view word) {
  return isFlag(word) || word.ends_with(".onnx") || word.ends_with(".mlir") ||
         word.ends_with(".mlirbc");
}

namespace {
/// The flag that a word starts with, and the value that is attached to it.
struct Match {
  const Flag *flag = nullptr;
  std::optional<std::string_view> value = {};
};
} // namespace

static Match matchWord(const FlagTable &table, std::string_view word) {
  if (!isFlag(word))
    return {};
  bool isLong = word.starts_with("--");
  std::string_view text = word.substr(isLong ? 2 : 1);
  std::string_view name = text.substr(0, text.find('='));
  Match match{findFlag(table, name)};
  if (name.size() < text.size())
    match.value = text.substr(name.size() + 1);
  if (match.flag || isLong)
    return match;

  match.flag = findIf(table, [&](const Flag &flag) {
    return flag.letter && flag.letter == text.front();
  });
  if (name.size() == 1)
    return match;
  // "-O2" and "-oout.npz" have a value, but "-outpt" is a misspelt flag.
  bool looksLikeName = std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalpha(letter) || letter == '-' || letter == '_';
  });
  return looksLikeName ? Match() : Match{match.flag, text.substr(1)};
}

/// Whether a flag without an attached value takes `next` for it.
static bool takesWord(Arity arity, std::string_view next) {
  switch (arity) {
  case Arity::Switch:
    return parseBool(next).has_value();
  case Arity::SwitchOrValue:
    return !isFlagOrModel(next);
  case Arity::Value:
  case Arity::List:
    return !next.starts_with("--");
  case Arity::AnyValue:
    return true;
  case Arity::None:
  case Arity::OptionalValue:
    break;
  }
  return false;
}

static bool needsValue(Arity arity) {
  return arity == Arity::Value || arity == Arity::AnyValue ||
         arity == Arity::List;
}

Result<ParsedWords> parseWords(const FlagTable &table,
                               std::span<const std::string> words) {
  auto takeWord = [&]() -> const std::string & {
    return std::exchange(words, words.subspan(1)).front();
  };
  ParsedWords parsed;
  while (!words.empty()) {
    const std::string &word = takeWord();
    if (word == "--") {
      for (const std::string &operand : words)
        parsed.others.push_back(isFlag(operand) ? "./" + operand : operand);
      break;
    }
    auto [flag, value] = matchWord(table, word);
    if (!flag) {
      parsed.others.push_back(word);
      continue;
    }

    if (value && flag->arity == Arity::None)
      return makeUsageFailure("--", flag->name, " takes no value");
    if (!value && !words.empty() && takesWord(flag->arity, words.front()))
      value = takeWord();
    if (!value && needsValue(flag->arity))
      return makeUsageFailure(word, " needs a value",
                              flag->valueName.empty() ? "" : ": ",
                              flag->valueName);
    const char *byDefault = flag->arity == Arity::OptionalValue ? "" : "true";
    parsed.uses.push_back({flag, std::string(value.value_or(byDefault))});
    while (flag->arity == Arity::List && !words.empty() &&
           !isFlagOrModel(words.front()))
      parsed.uses.push_back({flag, takeWord()});
  }
  return parsed;
}

std::vector<std::string> getFlagNames(const FlagTable &table,
                                      std::string_view prefix) {
  std::vector<std::string> names;
  for (const FlagGroup &group : table)
    for (const Flag &flag : group.flags)
      if (!flag.help.empty())
        names.push_back(concat(prefix, flag.name));
  return names;
}

std::string printHelpRow(std::string_view left, std::string_view right) {
  constexpr size_t column = 30, width = 80;
  std::string text, line = concat("  ", left);
  if (line.size() + 2 > column)
    text = std::exchange(line, "") + "\n";
  for (std::string_view word : split(right, ' ')) {
    if (line.size() > column && line.size() + 1 + word.size() > width)
      text += std::exchange(line, "") + "\n";
    line.resize(std::max(column, line.size() + 1), ' ');
    line += word;
  }
  return text + line + "\n";
}

/// "-o, --output FILE"
static std::string printSynopsis(const Flag &flag) {
  std::string text = flag.letter ? std::string{'-', flag.letter} + ", " : "";
  text += "--" + flag.name;
  if (flag.valueName.empty())
    return text;
  if (needsValue(flag.arity))
    return concat(text, " ", flag.valueName);
  return concat(text, flag.arity == Arity::SwitchOrValue ? " [" : "[=",
                flag.valueName, "]");
}

std::string printHelp(const FlagTable &table) {
  std::string text;
  for (const FlagGroup &group : table) {
    std::string rows;
    for (const Flag &flag : group.flags)
      if (!flag.help.empty())
        rows += printHelpRow(printSynopsis(flag), flag.help);
    if (!rows.empty())
      text += "\n" + group.title + ":\n" + rows;
  }
  return text;
}

Setter store(std::string &variable) {
  return [&variable](std::string_view value) -> Status {
    if (value.empty())
      return makeUsageFailure("the value is empty");
    variable = value;
    return {};
  };
}

Setter store(bool &variable) {
  return [&variable](std::string_view value) -> Status {
    std::optional<bool> flag = parseBool(value);
    if (!flag)
      return makeUsageFailure("expected true or false, not '", value, "'");
    variable = *flag;
    return {};
  };
}

Setter appendItems(std::vector<std::string> &list) {
  return [&list](std::string_view value) {
    constexpr std::string_view spaces = " \t\n\v\f\r";
    for (std::string_view item : split(value, ',')) {
      item = item.substr(0, item.find_last_not_of(spaces) + 1);
      if (!item.empty())
        list.emplace_back(item.substr(item.find_first_not_of(spaces)));
    }
    return Status();
  };
}

} // namespace rabbet::cli
