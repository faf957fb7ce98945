#ifndef RABBET_LIB_COMPILER_PLACEMENT_STOPWATCH_H
#define RABBET_LIB_COMPILER_PLACEMENT_STOPWATCH_H

#include "Cover.h"
#include "rabbet/Compiler/PlacementOptions.h"
#include "rabbet/Runtime/Session.h"
#include "llvm/Support/Error.h"

namespace rabbet::placement {

/// Sessions take turns, so that a slow spell of the machine falls on all.
struct Turns {
  int count;
  /// A turn is at least this long, and has at least two runs: the first finds
  /// the caches as another session left them.
  std::chrono::milliseconds length;
};

/// The best time of each session, in seconds, on the same made-up inputs.
llvm::Expected<Costs>
timeSessions(std::span<const std::unique_ptr<runtime::Session>> sessions,
             const SymbolValues &sizes, Turns turns);

} // namespace rabbet::placement

#endif // RABBET_LIB_COMPILER_PLACEMENT_STOPWATCH_H
