// Plain loops, for where oneDNN would lose a NaN or the digits of a long sum.
// All tensors are row-major.

#ifndef RABBET_LIB_BACKEND_DNNL_RUNTIME_EXACTLOOPS_H
#define RABBET_LIB_BACKEND_DNNL_RUNTIME_EXACTLOOPS_H

#include "../Program.h"

#include <functional>

namespace rabbet::onednn {

using Dims = std::vector<int64_t>;
using Loop = std::function<void(const float *input, float *result)>;

int64_t countElements(const Dims &dims);

Loop getFillLoop(float value, const Dims &dims);
Loop getActivationLoop(const PostOp &activation, const Dims &dims);
Loop getSoftmaxLoop(bool guarded, const Dims &dims);
Loop getNormLoop(float epsilon, const Dims &dims);

/// Pools along one axis.
Loop getPoolLoop(Step::Kind kind, const Dims &inputDims, size_t axis,
                 int64_t resultSize, int64_t window, int64_t stride,
                 int64_t low);

} // namespace rabbet::onednn

#endif // RABBET_LIB_BACKEND_DNNL_RUNTIME_EXACTLOOPS_H
