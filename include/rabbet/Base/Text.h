// Builds the text of messages.

#ifndef RABBET_BASE_TEXT_H
#define RABBET_BASE_TEXT_H

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace rabbet::runtime {

inline void appendPart(std::string &text, std::string_view part) {
  text += part;
}

void appendPart(std::string &text, std::integral auto part) {
  text += std::to_string(part);
}

/// Strings and integers, one after another.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  (appendPart(text, parts), ...);
  return text;
}

/// What `format` makes of each item, separated by commas.
template <typename Range, typename Format>
std::string join(const Range &items, Format format) {
  std::string text;
  std::string_view separator;
  for (const auto &item : items) {
    text += concat(separator, format(item));
    separator = ", ";
  }
  return text;
}

template <typename Range>
std::string join(const Range &items) {
  return join(items, [](const auto &item) { return concat(item); });
}

/// Two digits.
std::string formatHex(uint8_t byte);

/// Writes control characters, and bytes that are not UTF-8, as \xHH. A name
/// from a file then cannot move a terminal's cursor, or start a line of its
/// own.
std::string escapeControls(std::string_view text);

/// The same for an error or a warning, which may go on in lines that are
/// indented or start with "note: ".
std::string escapeMessage(std::string_view message);

/// "512 bytes", "1.5 MiB"
std::string formatBytes(uint64_t bytes);

} // namespace rabbet::runtime

#endif // RABBET_BASE_TEXT_H
