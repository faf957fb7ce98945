#include "NodeReport.h"

#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/NodeLocation.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace rabbet;

static std::string getNumPyName(Type type) {
  if (type.isInteger(1))
    return "bool";
  StringRef kind = type.isBF16()              ? "bfloat"
                   : isa<FloatType>(type)     ? "float"
                   : type.isUnsignedInteger() ? "uint"
                                              : "int";
  return (kind + Twine(type.getIntOrFloatBitWidth())).str();
}

/// The layout in which `op` works, which it inherits unless it changes axes.
static StringRef getLayout(Operation *op,
                           const DenseMap<Value, StringRef> &layouts) {
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return conv.getResultLayout();
  if (auto pool = dyn_cast<graph::PoolOp>(op))
    return pool.getLayout();
  if (isa<graph::TransposeOp, graph::ReshapeOp>(op))
    return {};
  for (Value operand : op->getOperands())
    if (StringRef layout = layouts.lookup(operand); !layout.empty())
      return layout;
  return {};
}

namespace {
/// Of the ops that a node became, the one that speaks for it.
struct Witness {
  SourceNode node;
  Operation *op = nullptr;
  int weight = 0;
};
} // namespace

static int getWeight(Operation *op) {
  auto kind = cast<graph::FusionOpInterface>(op).getFusionKind();
  if (kind == graph::FusionKind::Anchor)
    return 3;
  return kind == graph::FusionKind::Elementwise && !isa<graph::CastOp>(op) ? 2
                                                                           : 1;
}

ArrayAttr rabbet::reportNodes(func::FuncOp function) {
  DenseMap<Value, StringRef> layouts;
  DenseSet<Value> constants;
  llvm::MapVector<StringRef, Witness> witnesses;
  function.walk([&](Operation *op) {
    if (isa<graph::YieldOp>(op)) {
      Value result = op->getParentOp()->getResult(0);
      StringRef layout = layouts.lookup(op->getOperand(0));
      layouts[result] = layout;
      if (constants.contains(op->getOperand(0)))
        constants.insert(result);
    }
    if (!isa<graph::FusionOpInterface>(op))
      return;
    Value result = op->getResult(0);
    if (!isa<graph::SizesOp>(op) &&
        cast<ShapedType>(result.getType()).hasStaticShape() &&
        llvm::all_of(op->getOperands(),
                     [&](Value value) { return constants.contains(value); })) {
      constants.insert(result);
      return;
    }
    StringRef layout = getLayout(op, layouts);
    layouts[result] = layout;
    for (const SourceNode &node : getSourceNodes(op->getLoc()))
      if (Witness &best = witnesses[node.name]; getWeight(op) > best.weight)
        best = {node, op, getWeight(op)};
  });

  Builder builder(function);
  tir::TargetAttr target = tir::getTarget(function);
  SmallVector<Attribute> report;
  for (const Witness &witness : witnesses.values()) {
    Value result = witness.op->getResult(0);
    StringRef layout = layouts.lookup(result);
    auto entry = [&](StringRef key, StringRef text) {
      return builder.getNamedAttr(key, builder.getStringAttr(text));
    };
    report.push_back(builder.getDictionaryAttr(
        {entry("name", witness.node.name), entry("op", witness.node.opType),
         entry("target", target ? target.getKind() : ""),
         entry("dtype", getNumPyName(getElementTypeOrSelf(result))),
         entry("layout", layout.empty() ? "plain" : layout),
         entry("reason", "the host is the only target")}));
  }
  return builder.getArrayAttr(report);
}
