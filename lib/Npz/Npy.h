// The .npy format: a header that is a Python dictionary, then the elements.

#ifndef RABBET_LIB_NPZ_NPY_H
#define RABBET_LIB_NPZ_NPY_H

#include "rabbet/Npz/Npz.h"

namespace rabbet::npz {

bool looksLikeNpy(std::span<const char> bytes);

/// A failure's message follows the array's name: "is cut short".
runtime::Result<Array> parseNpy(std::span<const char> bytes);

/// All that comes before the elements.
std::string makeNpyHeader(const runtime::TensorView &tensor);

} // namespace rabbet::npz

#endif // RABBET_LIB_NPZ_NPY_H
