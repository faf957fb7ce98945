// Compares a build with the plain `f32` one, node by node.

#ifndef RABBET_COMPILER_VERIFY_H
#define RABBET_COMPILER_VERIFY_H

#include "rabbet/Compiler/Compile.h"

namespace rabbet {

struct Verdict {
  /// For people, in whole lines.
  std::string report;
  /// What failed, and what to do about it. Empty if nothing did.
  std::string failure;
};

/// `inputs` is an .npz file or a folder of them. The limit for every value is
/// the options' `maxError`, if they have one.
llvm::Expected<Verdict> verifyBuild(const Module &module,
                                    const CompileOptions &options,
                                    const std::string &inputs);

} // namespace rabbet

#endif // RABBET_COMPILER_VERIFY_H
