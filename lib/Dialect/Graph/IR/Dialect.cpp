#include "SizeSyntax.h"
#include "mlir/IR/DialectImplementation.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rabbet::graph;

#include "rabbet/Dialect/Graph/IR/GraphDialect.cpp.inc"
#include "rabbet/Dialect/Graph/IR/GraphEnums.cpp.inc"
#include "rabbet/Dialect/Graph/IR/GraphInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "rabbet/Dialect/Graph/IR/GraphAttributes.cpp.inc"

#define GET_OP_CLASSES
#include "rabbet/Dialect/Graph/IR/GraphOps.cpp.inc"

void GraphDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "rabbet/Dialect/Graph/IR/GraphAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "rabbet/Dialect/Graph/IR/GraphOps.cpp.inc"
      >();
}

Operation *GraphDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location location) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, location, type, elements);
}
