// Gives arrays from a file the names and types of a model's inputs.

#ifndef RABBET_NPZ_FIT_H
#define RABBET_NPZ_FIT_H

#include "rabbet/Npz/Npz.h"

namespace rabbet::npz {

/// Whether a key is NumPy's and not the user's: after `np.save(f, x)` or
/// `np.savez(f, x)`.
bool isPlaceholderName(std::string_view name);

/// Converts the value of the input `name` among floats, or among integers and
/// booleans. Floats are rounded; a value that would change otherwise is
/// refused.
runtime::Result<Array> convert(std::string_view name,
                               const runtime::TensorView &tensor,
                               runtime::DType dtype);

/// What to tell the user about a conversion.
std::string describeConversion(std::string_view name, runtime::DType from,
                               runtime::DType to);

/// Names the unnamed arrays, in order, and converts those of another type.
/// Returns a note for each conversion. Messages call the arrays' file `path`.
runtime::Result<std::vector<std::string>>
fitToInputs(std::span<Array> arrays,
            std::span<const runtime::TensorDescription> inputs,
            const std::string &path);

} // namespace rabbet::npz

#endif // RABBET_NPZ_FIT_H
