#include "rabbet/Base/Spelling.h"

#include "rabbet/Base/Text.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace rabbet::runtime {

static size_t getEditDistance(std::string_view from, std::string_view to) {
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

static std::string toLower(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter += 'a' - 'A';
  return lower;
}

std::string didYouMean(std::string_view name,
                       std::span<const std::string> known) {
  std::string wanted = toLower(name);
  const std::string *nearest = nullptr;
  // Distances are in half edits. A third of the letters may be wrong, or two.
  size_t limit = 2 * std::max<size_t>(2, name.size() / 3) + 1;
  for (const std::string &candidate : known) {
    std::string offered = toLower(candidate);
    size_t distance = 2 * getEditDistance(wanted, offered);
    // "fuse" is far from "graph-fuse" in letters, but not in meaning.
    if (name.size() > 2 && offered.find(wanted) != offered.npos)
      distance = std::min<size_t>(distance, 3);
    // Names that have nothing in common are not near, however short.
    bool sharesLetters = distance < 2 * std::max(name.size(), candidate.size());
    if (distance < limit && sharesLetters) {
      nearest = &candidate;
      limit = distance;
    }
  }
  return nearest ? concat("; did you mean '", *nearest, "'?") : "";
}

} // namespace rabbet::runtime
