#ifndef RABBET_LIB_COMPILER_PLACEMENT_MEASURE_H
#define RABBET_LIB_COMPILER_PLACEMENT_MEASURE_H

#include "rabbet/Compiler/Compile.h"

namespace rabbet::placement {

/// Finds the fastest target for each layer, and saves the plan if `options`
/// name a file. They then hold that plan in place of the request to measure.
llvm::Error measure(const Module &module, CompileOptions &options,
                    const PassContext &outer);

} // namespace rabbet::placement

#endif // RABBET_LIB_COMPILER_PLACEMENT_MEASURE_H
