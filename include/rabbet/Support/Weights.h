// Tensor data as attributes. Large data is a resource blob, which unlike a
// uniqued attribute can be released. Booleans take a byte each.

#ifndef RABBET_SUPPORT_WEIGHTS_H
#define RABBET_SUPPORT_WEIGHTS_H

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace rabbet {

/// Data of up to this many elements is a `dense<...>` attribute, which patterns
/// and people can read.
inline constexpr int64_t maxInlineElements = 64;

/// The bytes that an element takes in memory.
int64_t getElementBytes(mlir::Type elementType);

/// Takes over `data`. A blob is named after its content, so equal data is held
/// once.
mlir::ElementsAttr getWeightAttr(mlir::ShapedType type,
                                 mlir::AsmResourceBlob data);

/// Every element of `weight`, row-major; `storage` holds them where the
/// attribute does not. Fails if the data was elided or has the wrong length.
mlir::FailureOr<llvm::ArrayRef<char>>
getWeightBytes(mlir::ElementsAttr weight, llvm::SmallVectorImpl<char> &storage);

/// Frees the blob of `weight`, if it is one. No op may refer to it any more.
void releaseWeight(mlir::ElementsAttr weight);

} // namespace rabbet

#endif // RABBET_SUPPORT_WEIGHTS_H
