// Messages, tables and exit statuses.

#ifndef RABBET_TOOLS_RABBET_CONSOLE_H
#define RABBET_TOOLS_RABBET_CONSOLE_H

#include "rabbet/Runtime/Status.h"

#include <string_view>
#include <vector>

namespace rabbet::cli {

inline constexpr int exitBadInput = 1;
inline constexpr int exitUsage = 2;

void print(std::string_view text);
void printNote(std::string_view message);

/// These print to standard error and return the exit status.
int reportError(const runtime::Status &status);
int reportUsage(std::string_view command, std::string_view message);

/// "; did you mean 'x'?", or nothing if no candidate is close.
std::string suggest(std::string_view word,
                    const std::vector<std::string_view> &candidates);

std::string formatFixed(double value, int decimals);

/// To six significant digits.
std::string formatNumber(double value);

class Table {
public:
  /// A letter for each column: `l` or `r`.
  explicit Table(std::string_view alignments) : alignments(alignments) {}

  void addRow(std::vector<std::string> cells) {
    rows.push_back(std::move(cells));
  }
  void print() const;

private:
  std::string_view alignments;
  std::vector<std::vector<std::string>> rows;
};

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_CONSOLE_H
