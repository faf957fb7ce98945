// What `run`, `inspect` and `devices` add to the flag parser.

#ifndef RABBET_TOOLS_RABBET_COMMANDFLAGS_H
#define RABBET_TOOLS_RABBET_COMMANDFLAGS_H

#include "rabbet/Base/Flags.h"

namespace rabbet::cli {

using Words = std::vector<std::string>;

Setter storePath(std::string &path);
Setter storeCount(int &count, int limit);

/// For a flag that is accepted only to be explained.
Setter refuse(const char *explanation);

/// Sets the flags among `words`; a setter's message follows its flag's name.
/// Returns the other words, in order: `run` hands them to the compiler.
runtime::Result<Words> applyFlags(const FlagTable &flags, const Words &words);

bool asksForHelp(const Words &words);

/// The message for a word that a command has no use for.
std::string describeUnexpected(const FlagTable &flags, std::string_view word);

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_COMMANDFLAGS_H
