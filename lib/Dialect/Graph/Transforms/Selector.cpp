#include "rabbet/Dialect/Graph/Transforms/Selector.h"

#include "rabbet/Support/NodeLocation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rabbet::graph {

Selector::Selector(StringRef selector, MLIRContext *context)
    : text(StringAttr::get(context, selector)),
      opName(OpName::get(text, context)),
      glob(llvm::expectedToOptional(llvm::GlobPattern::create(text))) {}

bool Selector::matchesName(StringRef name) const {
  return name == text || (glob && !name.empty() && glob->match(name));
}

bool Selector::matches(Operation *op) const {
  if (opName.matches(op))
    return true;
  // A node may have become several ops, as a Gemm does a matmul and an add.
  SmallVector<SourceNode> nodes = getSourceNodes(op->getLoc());
  if (!nodes.empty() && llvm::all_of(nodes, [&](const SourceNode &node) {
        return node.opType == text;
      }))
    return true;
  for (const SourceNode &node : nodes) {
    if (matchesName(node.name))
      return true;
    for (StringRef scope : llvm::split(node.scopes, '\n'))
      if (matchesName(scope))
        return true;
  }
  return false;
}

std::string escapeListItem(StringRef text) {
  std::string item;
  for (char c : text) {
    if (llvm::isAlnum(c) || StringRef("/._-:*?").contains(c))
      item += c;
    else
      item += "%" + llvm::toHex(StringRef(&c, 1));
  }
  return item;
}

std::string unescapeListItem(StringRef item) {
  std::string text;
  while (!item.empty()) {
    uint8_t byte = item.front();
    bool isEscape = item.size() >= 3 && item.front() == '%' &&
                    llvm::tryGetHexFromNibbles(item[1], item[2], byte);
    text += static_cast<char>(byte);
    item = item.drop_front(isEscape ? 3 : 1);
  }
  return text;
}

} // namespace rabbet::graph
