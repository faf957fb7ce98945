// oneDNN may add a product's whole depth up serially, in float32. So a long one
// is multiplied a block at a time, and the blocks are added in float64.

#include "PlanBuilder.h"

#include <algorithm>

namespace rabbet::onednn {

static void multiply(const float *lhs, const float *rhs, float *result,
                     int64_t rows, int64_t columns, int64_t depth) {
  constexpr int64_t block = 1024;
  std::vector<double> sums(rows * columns);
  for (int64_t first = 0; first < depth; first += block) {
    dnnl::error::wrap_c_api(
        dnnl_sgemm('N', 'N', rows, columns, std::min(block, depth - first), 1,
                   lhs + first, depth, rhs + first * columns, columns, 0,
                   result, columns),
        "could not multiply a block of a long matmul");
    std::transform(sums.begin(), sums.end(), result, sums.begin(), std::plus());
  }
  std::ranges::copy(sums, result);
}

/// Which matrix of `operand`, which may broadcast, goes into one of `result`.
static int64_t findMatrix(const Dims &operand, const Dims &result,
                          int64_t matrix) {
  int64_t found = 0, stride = 1;
  for (size_t back = 3; back <= operand.size(); ++back) {
    int64_t size = operand.end()[-back], resultSize = result.end()[-back];
    found += matrix % resultSize % size * stride;
    matrix /= resultSize;
    stride *= size;
  }
  return found;
}

PlanBuilder::Value PlanBuilder::addLongProduct() {
  Value lhs = getPlain(values[step->inputs[0]]);
  Value rhs = getPlain(values[step->inputs[1]]);
  Dims left = lhs.getDims(), right = rhs.getDims();
  Dims dims = getDims(step->result);
  int64_t columns = dims.back(), depth = left.back();
  int64_t rows =
      right.size() == 2 ? countElements(dims) / columns : dims.end()[-2];
  auto product = [=](const float *a, const float *b, float *result) {
    for (int64_t i = 0; i < countElements(dims) / (rows * columns); ++i)
      multiply(a + findMatrix(left, dims, i) * rows * depth,
               b + findMatrix(right, dims, i) * depth * columns,
               result + i * rows * columns, rows, columns, depth);
  };
  Value result = addValue(getPlainDesc(dims));
  plan.actions.push_back({.part = "matmul",
                          .buffers = {{DNNL_ARG_SRC, lhs.buffer},
                                      {DNNL_ARG_WEIGHTS, rhs.buffer},
                                      {DNNL_ARG_DST, result.buffer}},
                          .product = product});
  return result;
}

} // namespace rabbet::onednn
