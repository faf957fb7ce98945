#include "CommandFlags.h"

#include "rabbet/Base/Spelling.h"

#include <algorithm>
#include <charconv>

using namespace rabbet::runtime;

namespace rabbet::cli {

Setter storePath(std::string &path) {
  return [&path](std::string_view value) -> Status {
    if (!path.empty())
      return makeUsageFailure("is given twice");
    if (value.empty())
      return makeUsageFailure("needs the name of a file");
    path = value;
    return {};
  };
}

Setter storeCount(int &count, int limit) {
  return [&count, limit](std::string_view value) -> Status {
    const char *last = value.data() + value.size();
    auto [end, error] = std::from_chars(value.data(), last, count);
    if (error == std::errc() && end == last && count >= 1 && count <= limit)
      return {};
    return makeUsageFailure("takes a whole number from 1 to ", limit, ", not '",
                            value, "'");
  };
}

Setter refuse(const char *explanation) {
  return [=](std::string_view) { return makeUsageFailure(explanation); };
}

Result<Words> applyFlags(const FlagTable &flags, const Words &words) {
  Result<ParsedWords> parsed = parseWords(flags, words);
  if (!parsed.ok())
    return parsed.status();
  for (const auto &[flag, value] : parsed->uses)
    if (Status status = flag->set(value); !status.ok())
      return makeUsageFailure("--", flag->name, " ", status.message);
  return std::move(parsed->others);
}

bool asksForHelp(const Words &words) {
  return std::ranges::any_of(words, [](const std::string &word) {
    return word == "-h" || word == "--help";
  });
}

std::string describeUnexpected(const FlagTable &flags, std::string_view word) {
  if (!isFlag(word))
    return concat("unexpected argument '", word, "'");
  std::string_view name = word.substr(0, word.find('='));
  return concat("unknown option '", name, "'",
                didYouMean(name, getFlagNames(flags, "--")));
}

} // namespace rabbet::cli
