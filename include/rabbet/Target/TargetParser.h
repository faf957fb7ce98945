// From what `--target` and `--target-KIND-OPTION` say to resolved targets.

#ifndef RABBET_TARGET_TARGETPARSER_H
#define RABBET_TARGET_TARGETPARSER_H

#include "rabbet/Target/Target.h"
#include "rabbet/Target/TargetRegistry.h"

namespace rabbet {

/// `--target-KIND-OPTION=VALUE`
struct TargetOverride {
  std::string kind;
  std::string option;
  std::string value;

  /// It gives way to a value in the target's text, instead of replacing it.
  bool isDefault = false;
};

/// `text` is like "dnnl, llvm -mattr=+a,+b", or JSON, or names a `.json` file.
/// If it has no host, which is so when it is empty, the default one is added.
llvm::Expected<Targets>
parseTargets(llvm::StringRef text, const TargetRegistry &registry,
             llvm::ArrayRef<TargetOverride> overrides = {});

} // namespace rabbet

#endif // RABBET_TARGET_TARGETPARSER_H
