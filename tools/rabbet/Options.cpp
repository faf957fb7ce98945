#include "Options.h"

#include "Console.h"
#include "rabbet/Base/Text.h"

#include <algorithm>
#include <charconv>

using namespace rabbet::runtime;

namespace rabbet::cli {
namespace {

struct Match {
  const Option *option = nullptr;
  std::optional<std::string_view> value;
};

Match findOption(std::span<const Option> options, std::string_view word) {
  for (const Option &option : options) {
    if (option.name.empty())
      continue;
    bool hasShortName = !option.shortName.empty();
    if (word == option.name || (hasShortName && word == option.shortName))
      return {&option, std::nullopt};
    if (word.starts_with(concat(option.name, "=")))
      return {&option, word.substr(option.name.size() + 1)};
    if (hasShortName && word.starts_with(option.shortName)) {
      word.remove_prefix(option.shortName.size());
      return {&option, word.substr(word.starts_with('=') ? 1 : 0)};
    }
  }
  return {};
}

} // namespace

Setter setFlag(bool &flag) {
  return [&flag](std::string_view) {
    flag = true;
    return "";
  };
}

Setter setPath(std::string &path) {
  return [&path](std::string_view value) {
    if (!path.empty())
      return "is given twice";
    path = value;
    return value.empty() ? "needs the name of a file" : "";
  };
}

Setter setCount(int &count, int limit) {
  return [&count, limit](std::string_view value) -> std::string {
    const char *last = value.data() + value.size();
    auto [end, error] = std::from_chars(value.data(), last, count);
    if (error == std::errc() && end == last && count >= 1 && count <= limit)
      return "";
    return concat("takes a whole number from 1 to ", limit, ", not '", value,
                  "'");
  };
}

Option startGroup(std::string_view title) { return {"", "", "", title, {}}; }

Result<Words> parseOptions(std::span<const Option> options,
                           const Words &words) {
  Words others;
  for (size_t index = 0; index < words.size(); ++index) {
    auto [option, value] = findOption(options, words[index]);
    if (!option) {
      others.push_back(words[index]);
      continue;
    }
    bool takesValue = !option->valueName.empty();
    if (takesValue && !value && index + 1 < words.size() &&
        !words[index + 1].starts_with("--"))
      value = words[++index];

    std::string problem;
    if (takesValue == value.has_value())
      problem = option->set(value.value_or(""));
    else
      problem = takesValue ? concat("needs a value: ", option->valueName)
                           : "takes no value";
    if (!problem.empty())
      return Status{ErrorCode::InvalidArgument,
                    concat(option->name, " ", problem)};
  }
  return others;
}

bool isFlag(std::string_view word) {
  return word.size() > 1 && word.starts_with('-');
}

bool asksForHelp(const Words &words) {
  return std::ranges::any_of(words, [](const std::string &word) {
    return word == "-h" || word == "--help";
  });
}

void printOptions(std::span<const Option> options) {
  Table table("ll");
  for (const Option &option : options)
    if (option.name.empty())
      table.addHeading(option.help);
    else if (!option.help.empty())
      table.addRow(
          {concat(option.shortName, option.shortName.empty() ? "    " : ", ",
                  option.name, " ", option.valueName),
           std::string(option.help)});
  table.print();
}

std::string describeUnexpected(std::span<const Option> options,
                               std::string_view word) {
  if (!isFlag(word))
    return concat("unexpected argument '", word, "'");
  std::vector<std::string_view> names;
  for (const Option &option : options)
    if (!option.name.empty())
      names.push_back(option.name);
  std::string_view name = word.substr(0, word.find('='));
  return concat("unknown option '", name, "'", suggest(name, names));
}

} // namespace rabbet::cli
