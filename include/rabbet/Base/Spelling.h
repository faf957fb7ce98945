// Guesses what a user meant by a name that is not known.

#ifndef RABBET_BASE_SPELLING_H
#define RABBET_BASE_SPELLING_H

#include <span>
#include <string>
#include <string_view>

namespace rabbet::runtime {

/// "; did you mean 'x'?" if one of `known` is near enough to `name`, or else
/// nothing.
std::string didYouMean(std::string_view name,
                       std::span<const std::string> known);

} // namespace rabbet::runtime

#endif // RABBET_BASE_SPELLING_H
