#include "Appends.h"

#include "OpTable.h"
#include "Symbols.h"
#include "rabbet/Dialect/Graph/Builder/Formulas.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

/// The ops that lead from a carried tensor to its next value, if each appends
/// to the last, and nothing else reads any of those tensors.
static SmallVector<ConcatOp> findAppends(Block &body, const LoopStep &step,
                                         size_t index) {
  auto countYields = [&](Value tensor) {
    return llvm::count(step.next, tensor) + llvm::count(step.slices, tensor);
  };
  SmallVector<ConcatOp> appends;
  Value tensor = body.getArgument(index);
  while (tensor != step.next[index]) {
    auto append = tensor.hasOneUse() ? dyn_cast<ConcatOp>(*tensor.user_begin())
                                     : ConcatOp();
    if (!append || append->getBlock() != &body || append.getAxis() != 0 ||
        append.getInputs().front() != tensor || countYields(tensor) != 0)
      return {};
    appends.push_back(append);
    tensor = append.getResult();
  }
  if (!tensor.use_empty() || countYields(tensor) != 1)
    return {};
  return appends;
}

Value takeAppendedRows(Block &body, LoopStep &step, size_t index,
                       const Symbols &symbols, size_t firstInner) {
  auto isInner = [&](const Size &size) {
    return symbols.hasSymbolSince(size, firstInner);
  };
  SmallVector<ConcatOp> appends = findAppends(body, step, index);
  Shape carried = getShape(body.getArgument(index));
  Tensors parts;
  for (ConcatOp append : appends)
    llvm::append_range(parts, append.getInputs().drop_front());
  if (parts.empty() || !isInner(carried.front()))
    return {};
  for (Value part : parts) {
    Shape shape = getShape(part);
    if (llvm::any_of(shape, isInner) ||
        !llvm::equal(llvm::drop_begin(shape), llvm::drop_begin(carried)))
      return {};
  }

  OpBuilder builder(appends.back());
  Emitter emit(builder, appends.back().getLoc());
  Value rows = concat(emit, parts, 0);
  if (rows)
    for (ConcatOp append : llvm::reverse(appends))
      append.erase();
  return rows;
}

Value appendStack(Emitter &emit, Value initial, Value stack) {
  Shape shape = getShape(stack);
  shape[1] = shape[0] * shape[1];
  Value rows = emit.reshape(stack, ArrayRef(shape).drop_front());
  return getShape(initial).front() == 0 ? rows
                                        : concat(emit, {initial, rows}, 0);
}

} // namespace rabbet::onnx
