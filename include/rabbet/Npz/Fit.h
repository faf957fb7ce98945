// Gives arrays from a file the names and types of a model's inputs.

#ifndef RABBET_NPZ_FIT_H
#define RABBET_NPZ_FIT_H

#include "rabbet/Base/Description.h"
#include "rabbet/Npz/Npz.h"

namespace rabbet::npz {

/// Names the unnamed arrays, in order, and converts those of another type.
/// Returns a note for each conversion. Messages call the arrays' file `path`.
runtime::Result<std::vector<std::string>>
fitToInputs(std::span<Array> arrays,
            std::span<const runtime::TensorDescription> inputs,
            const std::string &path);

} // namespace rabbet::npz

#endif // RABBET_NPZ_FIT_H
