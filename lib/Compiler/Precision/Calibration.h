#ifndef RABBET_LIB_COMPILER_PRECISION_CALIBRATION_H
#define RABBET_LIB_COMPILER_PRECISION_CALIBRATION_H

#include "rabbet/Compiler/Compile.h"

namespace rabbet::precision {

/// Finds the nodes to keep wide, and saves the plan if `options` name a file.
/// They then hold that choice in place of the request to calibrate. Returns a
/// report for people.
llvm::Expected<std::string> calibrate(const Module &module,
                                      CompileOptions &options,
                                      const PassContext &outer);

} // namespace rabbet::precision

#endif // RABBET_LIB_COMPILER_PRECISION_CALIBRATION_H
