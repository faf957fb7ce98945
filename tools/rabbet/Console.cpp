#include "Console.h"

#include "rabbet/Runtime/Text.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>

using namespace rabbet::runtime;

namespace rabbet::cli {
namespace {

void printError(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

size_t getEditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      size_t replaced = diagonal + (letter != to[column - 1]);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

} // namespace

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void printNote(std::string_view message) {
  printError(concat("note: ", message, "\n"));
}

int reportError(const Status &status) {
  printError(concat("error: ", status.message, "\n"));
  return exitBadInput;
}

int reportUsage(std::string_view command, std::string_view message) {
  printError(concat("error: ", message, "\nSee `", command, " --help`.\n"));
  return exitUsage;
}

std::string suggest(std::string_view word,
                    const std::vector<std::string_view> &candidates) {
  auto distance = [&](std::string_view to) {
    return getEditDistance(word, to);
  };
  auto nearest = std::ranges::min_element(candidates, {}, distance);
  if (nearest == candidates.end() ||
      distance(*nearest) > std::max<size_t>(2, word.size() / 3))
    return "";
  return concat("; did you mean '", *nearest, "'?");
}

std::string formatFixed(double value, int decimals) {
  std::array<char, 64> text;
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

std::string formatNumber(double value) {
  std::array<char, 64> text;
  std::snprintf(text.data(), text.size(), "%g", value);
  return text.data();
}

void Table::print() const {
  std::vector<size_t> widths(alignments.size());
  for (const std::vector<std::string> &row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());

  for (const std::vector<std::string> &row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      std::string padding(widths[column] - row[column].size(), ' ');
      line += alignments[column] == 'r' ? concat("  ", padding, row[column])
                                        : concat("  ", row[column], padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    cli::print(line + "\n");
  }
}

} // namespace rabbet::cli
