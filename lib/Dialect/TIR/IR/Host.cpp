#include "mlir/IR/Matchers.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"

using namespace mlir;
using namespace rabbet::tir;

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << getKernelAttr() << " is not a kernel";
  if (!llvm::equal(kernel.getArgumentTypes(), getKernelOperands().getTypes()))
    return emitOpError("passes (")
           << getKernelOperands().getTypes() << "), but the kernel takes ("
           << kernel.getArgumentTypes() << ")";
  return success();
}

LogicalResult WeightOp::verify() {
  Type element = getValue().getElementType();
  if (!element.isIntOrFloat() || getBufferType(element) != getType())
    return emitOpError("cannot hold ") << element << " in " << getType();
  return success();
}

LogicalResult CheckOp::verify() {
  if (getMessage().count("{}") != getValues().size())
    return emitOpError("needs one value for each '{}' of its message");
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return rewriter.notifyMatchFailure(op, "the condition may be false");
  rewriter.eraseOp(op);
  return success();
}
