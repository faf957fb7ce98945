#ifndef RABBET_DIALECT_TIR_TRANSFORMS_BLOBUSES_H
#define RABBET_DIALECT_TIR_TRANSFORMS_BLOBUSES_H

#include "rabbet/Dialect/TIR/IR/TIR.h"

namespace rabbet::tir {

/// Counts the ops that refer to each blob, and frees a blob with the last.
class BlobUses {
public:
  explicit BlobUses(mlir::ModuleOp module);

  /// Counts a new op.
  void add(mlir::Operation *op);

  void eraseIfUnused(WeightOp weight);

private:
  llvm::DenseMap<const void *, int64_t> counts;
};

} // namespace rabbet::tir

#endif // RABBET_DIALECT_TIR_TRANSFORMS_BLOBUSES_H
