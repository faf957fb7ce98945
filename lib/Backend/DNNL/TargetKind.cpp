#include "rabbet/Backend/DNNL/TargetKind.h"

#include "Compile.h"
#include "Support.h"
#include "rabbet/Target/Target.h"

using namespace mlir;

namespace rabbet::onednn {

/// An `Op` with its bias, residual and activations, in whatever order.
template <typename Op>
static OpList matchWithPostOps(Operation *first, const Target &,
                               CompositePattern::IsFree isFree) {
  if (!isa<Op>(first) || errorToBool(checkSupport(first)))
    return {};
  OpList ops = getEpilogue(first, isFree);
  if (!ops.empty())
    ops.insert(ops.begin(), first);
  return ops;
}

TargetKind getTargetKind() {
  return {
      .name = "dnnl",
      .summary = "Convolutions, matmuls and their neighbours on oneDNN 3",
      .role = TargetRole::Library,
      .codegen = Codegen{
          .patterns = {{"conv-post-ops", matchWithPostOps<graph::ConvOp>},
                       {"matmul-post-ops", matchWithPostOps<graph::MatmulOp>}},
          .checkSupport = [](Operation *op,
                             const Target &) { return checkSupport(op); },
          .runtimeModule = {"dnnl",
                            "install oneDNN 3 (pip install "
                            "onednn-devel-cpu-gomp) and build Rabbet with it, "
                            "as `tools/dev build` does"},
          .compile = [](func::FuncOp region,
                        const Target &) { return compileRegion(region); }}};
}

} // namespace rabbet::onednn
