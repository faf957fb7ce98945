#include "rabbet/Dialect/Graph/Transforms/OpName.h"

#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Support/NodeLocation.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::graph;

static constexpr OpName imageOps[] = {
    {"conv", "conv"},
    {"pool", "pool"},
    {"Conv", "conv", "Conv"},
    {"ConvTranspose", "conv", "ConvTranspose"},
    {"MaxPool", "pool", "MaxPool"},
    {"AveragePool", "pool", "AveragePool"},
    {"GlobalAveragePool", {}, "GlobalAveragePool"},
    {"GlobalMaxPool", {}, "GlobalMaxPool"},
    {"Resize", {}, "Resize"},
    {"nn.conv1d", "conv", "Conv", 1},
    {"nn.conv2d", "conv", "Conv", 2},
    {"nn.conv3d", "conv", "Conv", 3},
    {"nn.conv2d_transpose", "conv", "ConvTranspose", 2},
    {"qnn.conv2d", "conv", "QLinearConv", 2},
    {"nn.max_pool1d", "pool", "MaxPool", 1},
    {"nn.max_pool2d", "pool", "MaxPool", 2},
    {"nn.max_pool3d", "pool", "MaxPool", 3},
    {"nn.avg_pool1d", "pool", "AveragePool", 1},
    {"nn.avg_pool2d", "pool", "AveragePool", 2},
    {"nn.avg_pool3d", "pool", "AveragePool", 3},
    {"nn.global_avg_pool2d", {}, "GlobalAveragePool"},
    {"nn.global_max_pool2d", {}, "GlobalMaxPool"},
    {"image.resize2d", {}, "Resize"},
};

static constexpr OpName otherOps[] = {
    {"Gemm", "matmul", "Gemm"},
    {"MatMul", "matmul", "MatMul"},
    {"nn.dense", "matmul"},
    {"nn.matmul", "matmul"},
    {"nn.batch_matmul", "matmul", "MatMul"},
    {"nn.bias_add", "add"},
    {"nn.relu", "relu"},
    {"nn.softmax", {}, "Softmax"},
    {"nn.batch_norm", {}, "BatchNormalization"},
    {"nn.layer_norm", "norm"},
    {"subtract", "sub"},
    {"multiply", "mul"},
    {"divide", "div"},
    {"concatenate", "concat"},
    {"take", "gather"},
};

ArrayRef<OpName> OpName::getImageOps() { return imageOps; }

std::vector<OpName> OpName::getKnown(MLIRContext *context) {
  std::vector<OpName> known;
  for (RegisteredOperationName op : context->getRegisteredOperations())
    if (op.hasInterface<FusionOpInterface>())
      known.push_back({op.stripDialect(), op.stripDialect()});
  for (const OpName &name : llvm::concat<const OpName>(imageOps, otherOps))
    if (name.name != name.graphOp)
      known.push_back(name);
  return known;
}

OpName OpName::get(StringRef name, MLIRContext *context) {
  std::vector<OpName> known = getKnown(context);
  auto found = std::ranges::find(known, name, &OpName::name);
  return found == known.end() ? OpName{name, {}, name} : *found;
}

bool OpName::matches(Operation *op) const {
  if (!graphOp.empty() && op->getName().stripDialect() != graphOp)
    return false;
  if (spatialRank &&
      spatialRank != cast<NamedLayoutOpInterface>(op).getSpatialRank())
    return false;
  SmallVector<SourceNode> nodes = getSourceNodes(op->getLoc());
  // Handwritten IR has no nodes.
  if (onnxOp.empty() || nodes.empty())
    return !graphOp.empty();
  return std::ranges::count(nodes, onnxOp, &SourceNode::opType) > 0;
}
