#ifndef RABBET_DIALECT_GRAPH_IR_OPLAYOUTS_H
#define RABBET_DIALECT_GRAPH_IR_OPLAYOUTS_H

#include "mlir/IR/OperationSupport.h"
#include "rabbet/Dialect/Graph/IR/Layout.h"

namespace rabbet::graph {

/// One way for an op to store its tensors.
struct OpLayouts {
  llvm::SmallVector<Layout, 2> operands;
  Layout result;
  /// The attributes that must change to match, such as axes and pads.
  mlir::NamedAttrList attributes = {};
};

/// The layout rule of every elementwise op: all tensors are stored alike.
OpLayouts followElementwise(mlir::Operation *op, const Layout &layout);

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_OPLAYOUTS_H
