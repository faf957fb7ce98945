#include "mlir/Interfaces/FunctionImplementation.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"

using namespace mlir;
using namespace rabbet::tir;

void KernelOp::build(OpBuilder &builder, OperationState &state,
                     StringRef name) {
  state.addAttribute(getSymNameAttrName(state.name),
                     builder.getStringAttr(name));
  state.addAttribute(getFunctionTypeAttrName(state.name),
                     TypeAttr::get(builder.getFunctionType({}, {})));
  state.addRegion()->emplaceBlock();
}

BlockArgument KernelOp::addArgument(unsigned index, Type type) {
  BlockArgument argument = getBody()->insertArgument(index, type, getLoc());
  setFunctionType(
      FunctionType::get(getContext(), getBody()->getArgumentTypes(), {}));
  return argument;
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  auto buildType = [](Builder &builder, ArrayRef<Type> inputs,
                      ArrayRef<Type> results,
                      function_interface_impl::VariadicFlag, std::string &) {
    return builder.getFunctionType(inputs, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false,
      getFunctionTypeAttrName(state.name), buildType,
      getArgAttrsAttrName(state.name), getResAttrsAttrName(state.name));
}

void KernelOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

LogicalResult KernelOp::verify() {
  if (getFunctionType().getNumResults() != 0)
    return emitOpError("writes to its arguments, and returns nothing");
  for (Type type : getArgumentTypes())
    if (!type.isIndex() && !isBufferType(type))
      return emitOpError("takes sizes and flat buffers, not ") << type;
  return success();
}

static SmallVector<Type> getTaskArgumentTypes(Builder builder) {
  return {builder.getIndexType(), getBufferType(builder.getI8Type())};
}

void TasksOp::build(OpBuilder &builder, OperationState &state, Value count,
                    Value scratchBytes) {
  state.addOperands({count, scratchBytes});
  state.addRegion()->emplaceBlock().addArguments(
      getTaskArgumentTypes(builder), {state.location, state.location});
}

LogicalResult TasksOp::verifyRegions() {
  SmallVector<Type> expected = getTaskArgumentTypes(Builder(getContext()));
  if (!llvm::equal(getBody()->getArgumentTypes(), expected))
    return emitOpError("needs a body that takes (") << expected << ")";
  return success();
}
