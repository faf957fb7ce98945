#ifndef RABBET_LIB_DIALECT_GRAPH_IR_SIZESYNTAX_H
#define RABBET_LIB_DIALECT_GRAPH_IR_SIZESYNTAX_H

#include "rabbet/Dialect/Graph/IR/Graph.h"

namespace rabbet::graph {

/// `[0, length - 1]`, in an op's syntax.
mlir::ParseResult parseSizeList(mlir::AsmParser &parser, SizesAttr &sizes);
void printSizeList(mlir::AsmPrinter &printer, mlir::Operation *op,
                   SizesAttr sizes);

} // namespace rabbet::graph

#endif // RABBET_LIB_DIALECT_GRAPH_IR_SIZESYNTAX_H
