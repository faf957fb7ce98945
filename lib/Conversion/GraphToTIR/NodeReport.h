#ifndef RABBET_LIB_CONVERSION_GRAPHTOTIR_NODEREPORT_H
#define RABBET_LIB_CONVERSION_GRAPHTOTIR_NODEREPORT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rabbet {

/// The module's `tir.nodes`: how each source node in `function` runs.
mlir::ArrayAttr reportNodes(mlir::func::FuncOp function);

} // namespace rabbet

#endif // RABBET_LIB_CONVERSION_GRAPHTOTIR_NODEREPORT_H
