#ifndef RABBET_LIB_BACKEND_DNNL_RUNTIME_PLANBUILDER_H
#define RABBET_LIB_BACKEND_DNNL_RUNTIME_PLANBUILDER_H

#include "ExecutionPlan.h"

#include <map>
#include <mutex>
#include <optional>
#include <span>

namespace rabbet::onednn {

struct Region {
  Program program;
  /// The constants, in the artifact.
  const char *data = nullptr;
};

/// A model's weights in the layouts that primitives have asked for. All of its
/// sessions share them.
class WeightCache {
public:
  const void *getReordered(const dnnl::engine &engine, const void *data,
                           const Desc &from, const Desc &to);

private:
  struct Entry {
    Desc from;
    dnnl::memory reordered;
  };

  std::mutex mutex;
  std::multimap<const void *, Entry> entries;
};

/// Turns a region's steps into actions. A tensor stays in whatever layout its
/// primitive gave it, until a user needs another.
class PlanBuilder {
public:
  /// An `exact` plan fuses nothing and keeps every NaN.
  PlanBuilder(const dnnl::engine &engine, WeightCache &weights,
              const Region &region, const Dims &symbols, bool exact);

  ExecutionPlan build();

private:
  struct Value {
    size_t buffer = 0;
    Desc desc = {};

    Dims getDims() const { return desc.get_dims(); }
  };
  using Arguments = std::map<int, Value>;
  using PostOps = std::span<const PostOp>;

  /// The post-ops that a primitive applies itself, and what they read.
  struct Fusion {
    dnnl::post_ops postOps = {};
    Arguments arguments = {};
    size_t count = 0;
    bool mayLoseNaN = false;
  };
  using Describe =
      std::function<dnnl::primitive_desc(const dnnl::primitive_attr &)>;

  // Values and layouts, in PlanBuilder.cpp.
  static Desc getPlainDesc(const Dims &dims);
  static Desc getAnyDesc(const Dims &dims);
  static dnnl::primitive_attr getAttributes(const dnnl::post_ops &postOps = {});
  static bool noticesLostNaNs(const dnnl::primitive_desc &primitive);
  Dims evaluate(const std::vector<SizeCode> &sizes) const;
  Dims getDims(TensorId tensor) const;
  Value addValue(const Desc &desc, Buffer buffer = {});
  void define(TensorId tensor, const Value &value);
  bool canOverwrite(const Value &value) const;
  void addReorder(const Value &from, const Value &to);
  Value convert(const Value &value, const Desc &desc);
  Value getPlain(const Value &value) { return reshape(value, value.getDims()); }
  Value reshape(const Value &value, const Dims &dims);
  Value addPrimitive(const char *part,
                     const dnnl::primitive_desc_base &primitive,
                     Arguments arguments, bool mayLoseNaN = false);
  Value addLoop(const char *part, Loop loop, const Value &input,
                const Dims &dims);
  void addOutput(size_t index);

  // Steps, in Primitives.cpp. They remove what they fuse from `postOps`.
  Value addStep(PostOps &postOps);
  Value addConv(PostOps &postOps);
  Value addInnerProduct(PostOps &postOps);
  Value addBatchedMatmul(PostOps &postOps);
  Value addPool();
  Value addSoftmax();
  Value addNorm(PostOps &postOps);

  // In LongProduct.cpp.
  Value addLongProduct();

  // Post-ops, in PostOps.cpp.
  bool isPerChannel(TensorId operand, size_t channelAxis) const;
  void takePerChannel(PostOps &postOps, PostOp::Kind kind, size_t channelAxis,
                      Arguments &arguments, int argument);
  Fusion fuse(PostOps postOps, const Desc &result,
              std::optional<size_t> channelAxis);
  Value addFused(const char *part, const Describe &describe,
                 Arguments arguments, PostOps &postOps,
                 std::optional<size_t> channelAxis);
  Value addPostOp(const PostOp &postOp, Value value);

  const dnnl::engine &engine;
  WeightCache &weights;
  const Region &region;
  const Dims &symbols;
  bool exact;

  ExecutionPlan plan;
  const Step *step = nullptr;
  std::vector<Value> values;
  /// The last step that reads each tensor, and each buffer.
  std::vector<const Step *> tensorReaders, bufferReaders;
};

} // namespace rabbet::onednn

#endif // RABBET_LIB_BACKEND_DNNL_RUNTIME_PLANBUILDER_H
