// The flag parser of every command. LLVM's two are global or fixed at build
// time, whereas Rabbet's flags depend on its plugins, and `run` has no LLVM.

#ifndef RABBET_BASE_FLAGS_H
#define RABBET_BASE_FLAGS_H

#include "rabbet/Base/Status.h"
#include "rabbet/Base/Text.h"

#include <functional>
#include <span>
#include <vector>

namespace rabbet::cli {

/// Which words a flag takes. What follows `=` is always its value.
enum class Arity {
  /// Takes no word, and refuses a value. Its setter gets "true".
  None,
  /// Its value is "true", unless a boolean follows.
  Switch,
  /// Its value is "true", unless a word follows that is no flag or model.
  SwitchOrValue,
  /// Takes the next word, unless that starts with two dashes.
  Value,
  /// Takes the next word, whatever it is: another program's flag, say.
  AnyValue,
  /// Takes no word, so without `=` its value is empty.
  OptionalValue,
  /// Like `Value`, and is set again for each further word, up to a flag or a
  /// model's file.
  List,
};

/// Takes a flag's value. Its failure does not name the flag: the caller does.
using Setter = std::function<runtime::Status(std::string_view)>;

/// A mistake in the form of a command line, rather than in what it names.
template <typename... Parts>
runtime::Status makeUsageFailure(const Parts &...parts) {
  return {runtime::ErrorCode::InvalidArgument, runtime::concat(parts...)};
}

struct Flag {
  /// Without the two dashes.
  std::string name;
  Arity arity;

  /// How help shows the value, and what it says. Without help a flag is hidden.
  /// If the value names a file, "FILE" comes first: the cache goes by that.
  std::string valueName;
  std::string help;

  Setter set;
  char letter = 0;

  /// The command line adds to what a config file gives, instead of replacing
  /// it.
  bool merges = false;
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

using FlagTable = std::vector<FlagGroup>;

/// A flag with its value.
struct FlagUse {
  const Flag *flag;
  std::string value;
};

struct ParsedWords {
  std::vector<FlagUse> uses;
  /// Operands and unknown flags, in order.
  std::vector<std::string> others;
};

/// Calls no setter. All words after "--" are operands.
runtime::Result<ParsedWords> parseWords(const FlagTable &table,
                                        std::span<const std::string> words);

/// Underscores stand for dashes. Null if there is none.
const Flag *findFlag(const FlagTable &table, std::string_view name);

/// Of the flags that help shows, each after `prefix`.
std::vector<std::string> getFlagNames(const FlagTable &table,
                                      std::string_view prefix);

bool isFlag(std::string_view word);

/// Takes true and false in any case, 1 and 0.
std::optional<bool> parseBool(std::string_view text);

std::string printHelp(const FlagTable &table);

/// Two columns, the second wrapped.
std::string printHelpRow(std::string_view left, std::string_view right);

/// Setters. The variable must outlive the flag.
Setter store(std::string &variable);
Setter store(bool &variable);
/// Of a list with commas.
Setter appendItems(std::vector<std::string> &list);

} // namespace rabbet::cli

#endif // RABBET_BASE_FLAGS_H
