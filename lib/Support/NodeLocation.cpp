#include "rabbet/Support/NodeLocation.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "rabbet/Base/Text.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;

Location rabbet::getNodeLocation(MLIRContext *context, const SourceNode &node) {
  Location location = UnknownLoc::get(context);
  if (!node.scopes.empty())
    location = NameLoc::get(StringAttr::get(context, node.scopes));
  location = NameLoc::get(StringAttr::get(context, node.opType), location);
  return NameLoc::get(StringAttr::get(context, node.name), location);
}

SmallVector<rabbet::SourceNode> rabbet::getSourceNodes(Location location) {
  SmallVector<SourceNode> nodes;
  DenseSet<Location> seen;
  location->walk([&](Location part) {
    auto name = dyn_cast<NameLoc>(part);
    if (!name)
      return WalkResult::advance();
    auto opType = dyn_cast<NameLoc>(name.getChildLoc());
    if (opType && seen.insert(part).second) {
      auto scopes = dyn_cast<NameLoc>(opType.getChildLoc());
      nodes.push_back({name.getName(), opType.getName(),
                       scopes ? scopes.getName().strref() : StringRef()});
    }
    return WalkResult::skip();
  });
  return nodes;
}

std::string rabbet::describeNode(Location location) {
  SmallVector<SourceNode> nodes = getSourceNodes(location);
  if (nodes.empty())
    return {};
  return runtime::escapeControls(
      ("node '" + nodes[0].name + "' (" + nodes[0].opType + ")").str());
}
