// A flag parser without globals. LLVM's two are global or fixed at build time,
// and Rabbet's flags depend on its plugins.

#ifndef RABBET_LIB_COMPILER_COMMANDLINE_FLAGS_H
#define RABBET_LIB_COMPILER_COMMANDLINE_FLAGS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <functional>

namespace rabbet::cli {

enum class Arity {
  /// Its value is "true", unless a boolean follows.
  Switch,
  /// Takes what follows `=`, or else the next word.
  Value,
  /// Takes what follows `=`, if anything does.
  OptionalValue,
  /// Like `Value`, and is set again for each further word, up to a flag or a
  /// model's file.
  List,
};

struct Flag {
  /// Without the two dashes.
  std::string name;
  Arity arity;

  /// How help shows the value, and what it says. Without help a flag is hidden.
  /// If the value names a file, "FILE" comes first: the cache goes by that.
  std::string valueName;
  std::string help;

  std::function<llvm::Error(llvm::StringRef)> set;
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

llvm::Expected<ParsedWords> parseWords(const FlagTable &table,
                                       llvm::ArrayRef<std::string> words);

/// Underscores stand for dashes. Null if there is none.
const Flag *findFlag(const FlagTable &table, llvm::StringRef name);

/// Of the flags that help shows, each after `prefix`.
std::vector<std::string> getFlagNames(const FlagTable &table,
                                      llvm::StringRef prefix);

bool isFlag(llvm::StringRef word);
std::string printHelp(const FlagTable &table);

/// Two columns, the second wrapped.
std::string printHelpRow(llvm::StringRef left, llvm::StringRef right);

/// Setters. The variable must outlive the flag.
std::function<llvm::Error(llvm::StringRef)> store(std::string &variable);
std::function<llvm::Error(llvm::StringRef)> store(bool &variable);
std::function<llvm::Error(llvm::StringRef)>
appendItems(std::vector<std::string> &list);

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_FLAGS_H
