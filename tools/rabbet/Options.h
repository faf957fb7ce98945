// Parses a subcommand's flags, and prints their help.

#ifndef RABBET_TOOLS_RABBET_OPTIONS_H
#define RABBET_TOOLS_RABBET_OPTIONS_H

#include "rabbet/Base/Status.h"

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace rabbet::cli {

using Words = std::vector<std::string>;

/// Takes a flag's value. Returns what is wrong with it, in words that follow
/// the flag's name, or nothing.
using Setter = std::function<std::string(std::string_view)>;

Setter setFlag(bool &flag);
Setter setPath(std::string &path);
Setter setCount(int &count, int limit);

struct Option {
  std::string_view name;
  std::string_view shortName;

  /// Empty for a flag that takes no value.
  std::string_view valueName;

  /// Empty for a flag that is accepted only to be explained.
  std::string_view help;

  Setter set;
};

/// Heads the options that follow it in the help. It has no name.
Option startGroup(std::string_view title);

/// Takes `--name VALUE`, `--name=VALUE`, `-n VALUE` and `-nVALUE`. Returns the
/// other words, in order: `run` hands them to the compiler.
runtime::Result<Words> parseOptions(std::span<const Option> options,
                                    const Words &words);

bool isFlag(std::string_view word);
bool asksForHelp(const Words &words);
void printOptions(std::span<const Option> options);

/// The message for a word that a command has no use for.
std::string describeUnexpected(std::span<const Option> options,
                               std::string_view word);

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_OPTIONS_H
