// Post-ops: inside their step's primitive where it can take them, and as
// primitives of their own otherwise.

#include "PlanBuilder.h"

#include <cmath>
#include <string_view>

using dnnl::algorithm;

namespace rabbet::onednn {

static algorithm getAlgorithm(const PostOp &postOp) {
  switch (postOp.kind) {
  case PostOp::Kind::Clip:
    return postOp.alpha == 0 && postOp.beta == INFINITY
               ? algorithm::eltwise_relu
               : algorithm::eltwise_clip;
  case PostOp::Kind::Linear:
    return algorithm::eltwise_linear;
  case PostOp::Kind::Sigmoid:
    return algorithm::eltwise_logistic;
  case PostOp::Kind::Tanh:
    return algorithm::eltwise_tanh;
  case PostOp::Kind::Silu:
    return algorithm::eltwise_swish;
  case PostOp::Kind::Gelu:
    return algorithm::eltwise_gelu_erf;
  case PostOp::Kind::GeluTanh:
    return algorithm::eltwise_gelu_tanh;
  case PostOp::Kind::Add:
    return algorithm::binary_add;
  case PostOp::Kind::Sub:
    return algorithm::binary_sub;
  case PostOp::Kind::Mul:
    return algorithm::binary_mul;
  }
  return algorithm::undef;
}

static float getAlpha(const PostOp &postOp) {
  return postOp.kind == PostOp::Kind::Silu ? 1 : postOp.alpha;
}

static bool mayLoseNaN(const PostOp &postOp) {
  return !postOp.isBinary() && postOp.kind != PostOp::Kind::Linear;
}

bool PlanBuilder::isPerChannel(TensorId operand, size_t channelAxis) const {
  Dims dims = getDims(operand);
  int64_t channels = getDims(step->result)[channelAxis];
  return dims[channelAxis] == channels && countElements(dims) == channels;
}

/// Turns the first post-op into `argument`, if it is a `kind` with a vector.
void PlanBuilder::takePerChannel(PostOps &postOps, PostOp::Kind kind,
                                 size_t channelAxis, Arguments &arguments,
                                 int argument) {
  if (postOps.empty() || postOps.front().kind != kind ||
      !isPerChannel(postOps.front().operand, channelAxis))
    return;
  Value vector = values[postOps.front().operand];
  arguments[argument] = reshape(vector, {countElements(vector.getDims())});
  postOps = postOps.subspan(1);
}

/// `result` is the primitive's: the step's with the channels as axis 1. Without
/// a `channelAxis`, nothing binary is fused.
PlanBuilder::Fusion PlanBuilder::fuse(PostOps postOps, const Desc &result,
                                      std::optional<size_t> channelAxis) {
  constexpr size_t maxPostOps = 16;
  Fusion fusion;
  Dims dims = result.get_dims(), channelDims(dims.size(), 1);
  channelDims[1] = dims[1];
  for (const PostOp &postOp :
       postOps.first(std::min(postOps.size(), maxPostOps))) {
    if (!postOp.isBinary()) {
      fusion.postOps.append_eltwise(getAlgorithm(postOp), getAlpha(postOp),
                                    postOp.beta);
      fusion.mayLoseNaN |= mayLoseNaN(postOp);
      ++fusion.count;
      continue;
    }
    if (!channelAxis)
      break;

    Value operand = values[postOp.operand];
    bool isWhole = operand.getDims() == getDims(step->result);
    if (isWhole)
      operand = convert(
          operand.getDims() == dims ? operand : reshape(operand, dims), result);
    else if (isPerChannel(postOp.operand, *channelAxis))
      operand = reshape(operand, channelDims);
    else
      break;

    // A sum accumulates into its operand, which nobody else may need.
    if (isWhole && fusion.count == 0 && postOp.kind == PostOp::Kind::Add &&
        canOverwrite(operand)) {
      fusion.postOps.append_sum();
      fusion.arguments[DNNL_ARG_DST] = operand;
    } else {
      fusion.postOps.append_binary(getAlgorithm(postOp), operand.desc);
      fusion.arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(int(fusion.count)) |
                       DNNL_ARG_SRC_1] = operand;
    }
    ++fusion.count;
  }
  return fusion;
}

static bool isReference(const dnnl::primitive_desc &primitive) {
  return std::string_view(primitive.impl_info_str()).starts_with("ref");
}

/// Adds the primitive that `describe` gives, with its source and weights in the
/// layouts that it asks for.
PlanBuilder::Value PlanBuilder::addFused(const char *part,
                                         const Describe &describe,
                                         Arguments arguments, PostOps &postOps,
                                         std::optional<size_t> channelAxis) {
  // The post-ops' operands need the result's layout, so that is asked first.
  dnnl::primitive_desc primitive = describe(getAttributes());
  if (!primitive)
    throw std::runtime_error(std::string("it has no ") + part +
                             " for these sizes");

  Fusion fusion;
  if (!exact && !postOps.empty()) {
    size_t actionCount = plan.actions.size();
    fusion = fuse(postOps, primitive.dst_desc(), channelAxis);
    dnnl::primitive_desc fused = describe(getAttributes(fusion.postOps));
    if (fused && fused.dst_desc() == primitive.dst_desc() &&
        !isReference(fused) && (!fusion.mayLoseNaN || noticesLostNaNs(fused))) {
      primitive = fused;
    } else {
      fusion = {};
      plan.actions.erase(plan.actions.begin() + actionCount,
                         plan.actions.end());
    }
  }

  postOps = postOps.subspan(fusion.count);
  arguments.merge(fusion.arguments);
  Value &source = arguments[DNNL_ARG_SRC],
        &kernel = arguments[DNNL_ARG_WEIGHTS];
  source = convert(source, primitive.src_desc());
  kernel = convert(kernel, primitive.weights_desc());
  return addPrimitive(part, primitive, arguments, fusion.mayLoseNaN);
}

PlanBuilder::Value PlanBuilder::addPostOp(const PostOp &postOp, Value value) {
  Dims dims = value.getDims();
  if (postOp.isBinary()) {
    Value operand = values[postOp.operand];
    if (operand.getDims() == dims) {
      operand = convert(operand, value.desc);
    } else {
      // oneDNN 3.2 broadcasts wrongly over some permuted layouts.
      value = getPlain(value);
      operand = getPlain(operand);
    }
    dnnl::binary::primitive_desc binary(engine, getAlgorithm(postOp),
                                        value.desc, operand.desc, value.desc,
                                        getAttributes());
    return addPrimitive("elementwise", binary,
                        {{DNNL_ARG_SRC_0, value}, {DNNL_ARG_SRC_1, operand}});
  }
  dnnl::eltwise_forward::primitive_desc eltwise(
      engine, dnnl::prop_kind::forward_inference, getAlgorithm(postOp),
      value.desc, value.desc, getAlpha(postOp), postOp.beta, getAttributes());
  if (mayLoseNaN(postOp) && (exact || !noticesLostNaNs(eltwise)))
    return addLoop("elementwise", getActivationLoop(postOp, dims), value, dims);
  return addPrimitive("elementwise", eltwise, {{DNNL_ARG_SRC, value}},
                      mayLoseNaN(postOp));
}

} // namespace rabbet::onednn
