// The kinds of target, and of library codegen, that a compile can use.

#ifndef RABBET_TARGET_TARGETREGISTRY_H
#define RABBET_TARGET_TARGETREGISTRY_H

#include "rabbet/Target/TargetKind.h"

#include <deque>

namespace rabbet {

class TargetRegistry {
public:
  /// Refuses a name that is taken or cannot be written in a flag, and a host
  /// that cannot emit code.
  llvm::Error add(TargetKind kind);

  /// Adds a function after those that the kind has for that hook.
  llvm::Error addHook(llvm::StringRef kind, Hook hook, HookFunction function);

  /// Fails with the nearest valid name.
  llvm::Expected<const TargetKind *> get(llvm::StringRef name) const;

  /// The first host that was added.
  const TargetKind &getDefaultHost() const;

  const std::deque<TargetKind> &getKinds() const { return kinds; }

private:
  /// Targets point into it.
  std::deque<TargetKind> kinds;
};

} // namespace rabbet

#endif // RABBET_TARGET_TARGETREGISTRY_H
