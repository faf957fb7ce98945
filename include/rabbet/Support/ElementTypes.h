// Between the runtime's element types and the IR's.

#ifndef RABBET_SUPPORT_ELEMENTTYPES_H
#define RABBET_SUPPORT_ELEMENTTYPES_H

#include "mlir/IR/Types.h"
#include "rabbet/Base/Tensor.h"

namespace rabbet {

mlir::Type getElementType(runtime::DType dtype, mlir::MLIRContext *context);
std::optional<runtime::DType> getDType(mlir::Type type);

/// As NumPy names it.
std::string getTypeName(mlir::Type elementType);

} // namespace rabbet

#endif // RABBET_SUPPORT_ELEMENTTYPES_H
