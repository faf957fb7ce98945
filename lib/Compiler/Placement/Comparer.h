#ifndef RABBET_LIB_COMPILER_PLACEMENT_COMPARER_H
#define RABBET_LIB_COMPILER_PLACEMENT_COMPARER_H

#include "Candidate.h"
#include "Stopwatch.h"
#include "TimingCache.h"
#include "rabbet/Compiler/Module.h"

namespace rabbet::placement {

struct Comparison {
  /// By plan. Infinite for one that contradicts a pin.
  Costs seconds;

  /// False if all plans that can be followed give the same code.
  bool hasChoice = false;
};

/// Compiles a candidate once for each plan, and times the results against each
/// other. Neither instruments nor warnings see these compiles.
class Comparer {
public:
  /// `steps` begin with `graph-place`, and `targets` is their text.
  Comparer(std::shared_ptr<const Registry> registry, Pipeline steps,
           llvm::StringRef targets, int threads);

  llvm::Expected<Comparison> compare(const Candidate &candidate,
                                     llvm::ArrayRef<graph::PlacementPlan> plans,
                                     Turns turns);

  /// Runs the steps that give each op its target.
  llvm::Expected<Module> place(const Candidate &candidate,
                               const graph::PlacementPlan &plan) const;

private:
  llvm::Expected<Costs> time(std::vector<Module> placed,
                             const SymbolValues &sizes, Turns turns) const;

  std::shared_ptr<const Registry> registry;
  Pipeline placing, lowering;
  int threads;
  TimingCache cache;
};

/// Loads a model that has been through the whole pipeline, or refuses its
/// target.
llvm::Expected<std::unique_ptr<runtime::Session>> startTiming(Module module,
                                                              int threads);

} // namespace rabbet::placement

#endif // RABBET_LIB_COMPILER_PLACEMENT_COMPARER_H
