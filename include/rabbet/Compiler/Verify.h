// Compares a build with the plain `f32` one, node by node.

#ifndef RABBET_COMPILER_VERIFY_H
#define RABBET_COMPILER_VERIFY_H

#include "rabbet/Compiler/Compile.h"
#include "rabbet/Measure/Verify.h"

namespace rabbet {

using measure::Verdict;

/// `inputs` is an .npz file or a folder of them. The limit for every value is
/// the options' `maxError`, if they have one.
llvm::Expected<Verdict> verifyBuild(const Module &module,
                                    const CompileOptions &options,
                                    const std::string &inputs);

} // namespace rabbet

#endif // RABBET_COMPILER_VERIFY_H
