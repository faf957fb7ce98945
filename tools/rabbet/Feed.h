// Gathers a run's inputs: from a file, and made up where that has none.

#ifndef RABBET_TOOLS_RABBET_FEED_H
#define RABBET_TOOLS_RABBET_FEED_H

#include "rabbet/Npz/Npz.h"

namespace rabbet::cli {

enum class FillMode { Random, Zeros, Ones };

/// `path` may be empty. Without a `fillMode`, a note says which inputs were
/// filled with random numbers.
runtime::Result<std::vector<npz::Array>>
gatherInputs(const runtime::Description &description, const std::string &path,
             std::optional<FillMode> fillMode);

std::vector<runtime::NamedTensor> viewAll(std::span<const npz::Array> arrays);

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_FEED_H
