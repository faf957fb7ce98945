#include "rabbet/Dialect/TIR/IR/TIR.h"

using namespace mlir;
using namespace rabbet::tir;

namespace {
/// What a region takes after its indices, and whether it yields.
enum class Role { Operand, Score, Epilogue };
} // namespace

static LogicalResult verifyRegion(Region &region, StringRef name,
                                  size_t indices, Role role) {
  Operation *op = region.getParentOp();
  Builder builder(op);
  SmallVector<Type> expected(indices, builder.getIndexType());
  if (role != Role::Operand)
    expected.push_back(builder.getF32Type());
  if (!llvm::equal(region.getArgumentTypes(), expected))
    return op->emitOpError()
           << "needs '" << name << "' to take (" << expected << ")";
  auto yield = region.front().empty()
                   ? nullptr
                   : dyn_cast<YieldOp>(region.front().back());
  bool yields = role != Role::Epilogue;
  if (!yield || static_cast<bool>(yield.getValue()) != yields)
    return op->emitOpError() << "needs '" << name << "' to yield "
                             << (yields ? "a float" : "nothing");
  return success();
}

template <typename Op>
static LogicalResult verifyProduct(Op op, size_t indices) {
  bool packed = op.getRhs().empty();
  if (packed != static_cast<bool>(op.getPacked()) ||
      packed != op.getPacking().has_value())
    return op.emitOpError("needs either 'rhs', or 'packed' and 'packing'");
  if (!packed &&
      failed(verifyRegion(op.getRhs(), "rhs", indices, Role::Operand)))
    return failure();
  if (failed(verifyRegion(op.getLhs(), "lhs", indices, Role::Operand)))
    return failure();
  return verifyRegion(op.getEpilogue(), "epilogue", indices, Role::Epilogue);
}

LogicalResult MatmulOp::verifyRegions() { return verifyProduct(*this, 3); }

LogicalResult ConvOp::verifyRegions() {
  size_t rank = getWindow().size();
  if (rank == 0 ||
      !llvm::all_equal({rank, getInputSizes().size(), getOutputSizes().size(),
                        getPads().size(), getStrides().size(),
                        getDilations().size()}))
    return emitOpError("needs each list to cover the same spatial axes");
  SmallVector<int64_t> counts{getGroupsAttr().getInt(),
                              getChannelsAttr().getInt(),
                              getFiltersAttr().getInt()};
  for (ArrayRef<int64_t> list : {getWindow(), getStrides(), getDilations()})
    llvm::append_range(counts, list);
  if (*llvm::min_element(counts) < 1)
    return emitOpError("needs its counts and steps to be positive");
  return verifyProduct(*this, rank + 2);
}

LogicalResult AttentionOp::verifyRegions() {
  return success(
      succeeded(verifyRegion(getQuery(), "query", 3, Role::Operand)) &&
      succeeded(verifyRegion(getKey(), "key", 3, Role::Operand)) &&
      succeeded(verifyRegion(getValue(), "value", 3, Role::Operand)) &&
      succeeded(verifyRegion(getScore(), "score", 3, Role::Score)) &&
      succeeded(verifyRegion(getEpilogue(), "epilogue", 3, Role::Epilogue)));
}
