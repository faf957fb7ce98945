#include "ExactLoops.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace rabbet::onednn {

int64_t countElements(const Dims &dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t(1),
                         std::multiplies());
}

static float maximum(float a, float b) {
  return std::isnan(b) || b > a ? b : a;
}

static float activate(const PostOp &op, float x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  switch (op.kind) {
  case PostOp::Kind::Clip:
    return std::clamp(x, op.alpha, op.beta);
  case PostOp::Kind::Sigmoid:
    return 1 / (1 + std::exp(-x));
  case PostOp::Kind::Tanh:
    return std::tanh(x);
  case PostOp::Kind::Silu:
    return x / (1 + std::exp(-x));
  case PostOp::Kind::Gelu:
    return x * (1 + std::erf(x / sqrt2)) / 2;
  case PostOp::Kind::GeluTanh:
    return x *
           (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x))) / 2;
  default:
    return op.alpha * x + op.beta;
  }
}

Loop getFillLoop(float value, const Dims &dims) {
  return [value, count = countElements(dims)](const float *, float *result) {
    std::fill_n(result, count, value);
  };
}

Loop getActivationLoop(const PostOp &activation, const Dims &dims) {
  int64_t count = countElements(dims);
  return [=](const float *input, float *result) {
    for (int64_t index = 0; index < count; ++index)
      result[index] = activate(activation, input[index]);
  };
}

Loop getSoftmaxLoop(bool guarded, const Dims &dims) {
  int64_t count = countElements(dims), width = dims.back();
  return [=](const float *input, float *result) {
    for (int64_t row = 0; row < count; row += width) {
      float top =
          std::accumulate(input + row, input + row + width, -INFINITY, maximum);
      double sum = 0;
      for (int64_t index = row; index < row + width; ++index)
        sum += result[index] = std::exp(input[index] - top);
      for (int64_t index = row; index < row + width; ++index)
        result[index] = guarded && std::isnan(sum) ? 0 : result[index] / sum;
    }
  };
}

Loop getNormLoop(float epsilon, const Dims &dims) {
  int64_t count = countElements(dims), width = dims.back();
  return [=](const float *input, float *result) {
    for (int64_t row = 0; row < count; row += width) {
      double mean =
          std::accumulate(input + row, input + row + width, 0.0) / width;
      double squares = 0;
      for (int64_t index = row; index < row + width; ++index)
        squares += (input[index] - mean) * (input[index] - mean);
      double scale = 1 / std::sqrt(squares / width + epsilon);
      for (int64_t index = row; index < row + width; ++index)
        result[index] = (input[index] - mean) * scale;
    }
  };
}

Loop getPoolLoop(Step::Kind kind, const Dims &inputDims, size_t axis,
                 int64_t resultSize, int64_t window, int64_t stride,
                 int64_t low) {
  int64_t outer = countElements({inputDims.begin(), inputDims.begin() + axis});
  int64_t inner =
      countElements({inputDims.begin() + axis + 1, inputDims.end()});
  int64_t size = inputDims[axis];
  return [=](const float *input, float *result) {
    for (int64_t plane = 0; plane < outer; ++plane, input += size * inner) {
      for (int64_t at = 0; at < resultSize; ++at) {
        int64_t first = std::max<int64_t>(at * stride - low, 0);
        int64_t end = std::min(at * stride - low + window, size);
        int64_t divisor =
            kind == Step::Kind::AveragePool ? end - first : window;
        for (int64_t lane = 0; lane < inner; ++lane) {
          float top = -INFINITY;
          double sum = 0;
          for (int64_t tap = first; tap < end; ++tap) {
            top = maximum(top, input[tap * inner + lane]);
            sum += input[tap * inner + lane];
          }
          *result++ = kind == Step::Kind::MaxPool ? top : sum / divisor;
        }
      }
    }
  };
}

} // namespace rabbet::onednn
