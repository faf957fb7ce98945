// Has the driver compile a model's code.

#ifndef RABBET_LIB_BACKEND_OPENCL_RUNTIME_BUILD_H
#define RABBET_LIB_BACKEND_OPENCL_RUNTIME_BUILD_H

#include "../Program.h"
#include "Device.h"

namespace rabbet::opencl {

/// From the cache, or SPIR-V, or OpenCL C: the first that the driver takes.
/// Throws with the driver's log if it takes none.
OwnedProgram build(Device &device, const Code &code);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_RUNTIME_BUILD_H
