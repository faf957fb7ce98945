// Builds the bodies of kernels, so that code that emits loops and index
// arithmetic reads like them.

#ifndef RABBET_DIALECT_TIR_IR_EMITTER_H
#define RABBET_DIALECT_TIR_IR_EMITTER_H

#include "rabbet/Dialect/TIR/IR/TIR.h"

namespace rabbet::tir {

class Emitter;

/// A constant, plus perhaps an `index` value. Arithmetic folds, or emits an op
/// once. The constant stays outermost, where addressing modes absorb it.
class Index {
public:
  Index(int64_t constant = 0) : constant(constant) {}

  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }
  /// A number that is known to divide this; zero for zero.
  int64_t getKnownDivisor() const;

  /// Whether the two are known to be the same.
  bool operator==(const Index &) const = default;

private:
  friend class Emitter;
  friend struct IndexArithmetic;

  int64_t constant = 0;
  mlir::Value value;
  Emitter *emitter = nullptr;
};

Index operator+(Index lhs, Index rhs);
Index operator-(Index lhs, Index rhs);
Index operator*(Index lhs, Index rhs);
/// These three take no negative operand.
Index operator/(Index lhs, Index rhs);
Index operator%(Index lhs, Index rhs);
Index ceilDiv(Index lhs, Index rhs);
/// Of any sign, by a divisor that counts as at least 1.
Index floorDiv(Index lhs, Index rhs);
Index min(Index lhs, Index rhs);
Index max(Index lhs, Index rhs);

using Indices = llvm::SmallVector<Index, 4>;
using Values = llvm::SmallVector<mlir::Value>;

Index product(llvm::ArrayRef<Index> sizes);

/// The row-major offset of `position`. It undoes `delinearize` for free.
Index linearize(llvm::ArrayRef<Index> position, llvm::ArrayRef<Index> sizes);
Indices delinearize(Index offset, llvm::ArrayRef<Index> sizes);

/// The taps `[first, second)` of a window that fall within `[0, size)`.
std::pair<Index, Index> getTapsWithin(Index start, int64_t taps,
                                      int64_t dilation, Index size);

/// Whether each dimension starts at 0 and steps by 1, as an emitter's do.
bool countsFromZero(mlir::scf::ParallelOp loop);

/// Values are reused wherever they are in scope, so an emitter must only move
/// forward, and must not outlive what it has emitted.
class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  /// Appends to `body`, the block of a kernel or function.
  Emitter(mlir::Location location, mlir::Block *body);
  /// Emits before `op`, which is in a kernel.
  explicit Emitter(mlir::Operation *op);

  template <typename Op, typename... Args>
  Op emit(Args &&...args) {
    return Op::create(*this, getLoc(), std::forward<Args>(args)...);
  }

  Index index(mlir::Value value);
  Indices indices(mlir::ValueRange values);
  mlir::Value value(Index index);
  Values values(llvm::ArrayRef<Index> indices);

  mlir::Value constant(mlir::TypedAttr attribute);
  /// Of a scalar or vector type.
  mlir::Value number(mlir::Type type, double value);

  mlir::Value less(Index lhs, Index rhs);
  mlir::Value equal(Index lhs, Index rhs);
  /// 0 <= position < size
  mlir::Value within(Index position, Index size);
  /// A null condition is true.
  mlir::Value both(mlir::Value lhs, mlir::Value rhs);
  Index select(mlir::Value condition, Index ifTrue, Index ifFalse);

  /// Converts a float, or a vector of them, to `elementType`.
  mlir::Value convertFloat(mlir::Value value, mlir::Type elementType);

  mlir::Value load(mlir::Value buffer, Index offset);
  void store(mlir::Value value, mlir::Value buffer, Index offset);

  /// A sequential loop over `[begin, end)`.
  void loop(Index begin, Index end, Index step,
            llvm::function_ref<void(Index)> body);
  void loop(Index count, llvm::function_ref<void(Index)> body) {
    loop(0, count, 1, body);
  }
  /// One whose body takes and gives the values that it carries.
  Values loop(Index begin, Index end, Index step, mlir::ValueRange initial,
              llvm::function_ref<Values(Index, mlir::ValueRange)> body);

  /// Independent iterations; memory should be contiguous along the last.
  void parallel(llvm::ArrayRef<Index> extents,
                llvm::function_ref<void(llvm::ArrayRef<Index>)> body);
  /// Combines `initial` and `count` elements, in any order.
  mlir::Value
  reduce(Index count, mlir::Value initial,
         llvm::function_ref<mlir::Value(Index)> element,
         llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine);

  void when(mlir::Value condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);
  /// Runs only the branch that it takes.
  mlir::Value choose(mlir::Value condition, mlir::Type type,
                     llvm::function_ref<mlir::Value()> then,
                     llvm::function_ref<mlir::Value()> otherwise);

  /// Emits a copy of a contraction's region, and gives what it yields.
  mlir::Value call(mlir::Region &region, llvm::ArrayRef<Index> position,
                   mlir::Value element = nullptr);

  /// Whether `value`, emitted earlier, can be used here.
  bool isInScope(mlir::Value value);

private:
  friend struct IndexArithmetic;

  mlir::Value compare(mlir::arith::CmpIPredicate predicate, Index lhs,
                      Index rhs);

  mlir::Block *body;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<std::tuple<mlir::TypeID, mlir::Value, mlir::Value>,
                 mlir::Value>
      arithmetic;
};

} // namespace rabbet::tir

#endif // RABBET_DIALECT_TIR_IR_EMITTER_H
