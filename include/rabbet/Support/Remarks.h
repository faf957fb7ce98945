// Passes tell the user what they decide, and why, through MLIR's remarks.

#ifndef RABBET_SUPPORT_REMARKS_H
#define RABBET_SUPPORT_REMARKS_H

#include "mlir/IR/Location.h"

namespace rabbet {

/// Reports one kind of decision. A remark names the model's node at its
/// location, and its text is built only if somebody has asked to see it.
struct Remarks {
  /// What users filter by, such as "fusion".
  llvm::StringLiteral category;
  /// The pass that decides.
  llvm::StringLiteral pass;

  /// Gives a clause that reads well after "node 'x' (Conv): ".
  using Text = llvm::function_ref<std::string()>;

  /// An optimisation was applied.
  void passed(mlir::Location location, Text text) const;
  /// One was considered, and not applied.
  void missed(mlir::Location location, Text text) const;
  /// One of several ways was chosen.
  void chose(mlir::Location location, Text text) const;

  /// False if none can be shown, so that a walk for their sake can be skipped.
  static bool areEnabled(mlir::MLIRContext *context);
};

/// Until `stopRemarks`, `take` gets each remark in `context`, as one line:
/// "category: node 'x' (Conv): text".
void startRemarks(mlir::MLIRContext &context,
                  std::function<void(llvm::StringRef)> take);
void stopRemarks(mlir::MLIRContext &context);

} // namespace rabbet

#endif // RABBET_SUPPORT_REMARKS_H
