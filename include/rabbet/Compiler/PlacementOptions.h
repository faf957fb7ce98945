#ifndef RABBET_COMPILER_PLACEMENTOPTIONS_H
#define RABBET_COMPILER_PLACEMENTOPTIONS_H

#include "rabbet/Measure/Timing.h"

namespace rabbet {

/// How the ops that are not pinned get their targets.
struct PlacementOptions {
  /// By timing them on this machine, instead of by the order of the targets.
  bool measured = false;

  /// What to time with. Sizes that are left out get nominal values, and zero
  /// threads means as many as this process may use.
  measure::SymbolValues sizes = {};
  int threads = 0;

  /// Written when measuring, and replayed otherwise.
  std::string planFile = {};

  /// Gets a line that replaces the last one, and an empty one at the end.
  std::function<void(llvm::StringRef)> showProgress = {};
};

} // namespace rabbet

#endif // RABBET_COMPILER_PLACEMENTOPTIONS_H
