// Reads and writes single elements of any type.

#ifndef RABBET_TOOLS_RABBET_ELEMENTS_H
#define RABBET_TOOLS_RABBET_ELEMENTS_H

#include "rabbet/Base/Tensor.h"

namespace rabbet::cli {

size_t countElements(const runtime::TensorView &tensor);

/// Large 64-bit integers are rounded.
double loadElement(const runtime::TensorView &tensor, size_t index);

/// Integers are exact.
std::string formatElement(const runtime::TensorView &tensor, size_t index);

/// `value` must be in the type's range.
void storeElement(runtime::DType dtype, void *data, size_t index, float value);

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_ELEMENTS_H
