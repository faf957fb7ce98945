// How passes are chosen, configured and watched. A context is a value that is
// passed; there is no current one.

#ifndef RABBET_PASS_PASSCONTEXT_H
#define RABBET_PASS_PASSCONTEXT_H

#include "rabbet/Pass/Instrument.h"
#include "rabbet/Pass/Pipeline.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <memory>
#include <optional>

namespace rabbet {

class PassTable;

struct PassContext {
  /// 0 to `maxOptLevel`, which is the default.
  std::optional<int> optLevel = {};

  /// Run at every level, whatever instruments say, unless they are disabled.
  std::vector<std::string> requiredPasses = {};
  std::vector<std::string> disabledPasses = {};

  /// By "PASS.OPTION". A pass that is configured runs at every level.
  std::map<std::string, std::string> config = {};

  std::vector<std::shared_ptr<Instrument>> instruments = {};

  /// What holds inside `inner` when it is inside this context: its level and
  /// its config keys win, and its lists come after these, without repeats.
  PassContext nest(const PassContext &inner) const;

  /// Enters the instruments that `outer` does not have. If one fails, those
  /// that were entered exit in reverse.
  llvm::Error enter(const PassContext &outer) const;

  /// Exits the same instruments: all of them, even if some fail.
  llvm::Error exit(const PassContext &outer) const;

  /// Enters `inner`, calls `body` with the nested context, and exits.
  llvm::Error
  within(const PassContext &inner,
         llvm::function_ref<llvm::Error(const PassContext &)> body) const;

  /// Refuses a bad level, and unknown passes and options.
  llvm::Error verify(const PassTable &passes) const;

  /// Gives `step` the options that `config` has for its pass, and returns
  /// whether there are any.
  bool configure(PipelineStep &step) const;

  /// The steps of an expanded pipeline that run in this context, with their
  /// config. Disabling an essential one is an error.
  llvm::Expected<Pipeline> select(const Pipeline &pipeline) const;
};

} // namespace rabbet

#endif // RABBET_PASS_PASSCONTEXT_H
