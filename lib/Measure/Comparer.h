#ifndef RABBET_LIB_MEASURE_COMPARER_H
#define RABBET_LIB_MEASURE_COMPARER_H

#include "Candidate.h"
#include "Stopwatch.h"
#include "TimingCache.h"

namespace rabbet::measure {

struct Comparison {
  /// By alternative. Infinite for one whose steps fail.
  Costs seconds;

  /// False if all the others give the same code.
  bool hasChoice = false;
};

/// Compiles a candidate in several ways, and times the results against each
/// other. Neither instruments nor warnings see these compiles.
class Comparer {
public:
  struct Setup {
    /// The rest of the pipeline, which follows each alternative.
    Pipeline lowering;
    int threads;
    /// For a target that the runner lacks, and for a run that fails.
    Refusal cannotLoad, cannotRun;
  };

  /// `conditions` names the targets and the machine, for the cache of timings.
  Comparer(std::shared_ptr<const Registry> registry, Runner &runner,
           llvm::StringRef conditions, Setup setup);

  /// An alternative is the steps that make the choice which is being measured.
  llvm::Expected<Comparison> compare(const Candidate &candidate,
                                     llvm::ArrayRef<Pipeline> alternatives,
                                     Turns turns);

  /// A copy of the candidate that has been through `alternative`.
  llvm::Expected<Module> apply(const Candidate &candidate,
                               const Pipeline &alternative) const;

private:
  llvm::Expected<Costs> time(std::vector<Module> modules,
                             const SymbolValues &sizes, Turns turns) const;

  std::shared_ptr<const Registry> registry;
  Runner &runner;
  TimingCache cache;
  Setup setup;
};

} // namespace rabbet::measure

#endif // RABBET_LIB_MEASURE_COMPARER_H
