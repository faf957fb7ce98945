// Arithmetic that needs more than upstream's lowering.

#include "Lowering.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"

using namespace mlir;
using namespace rabbet;

//===----------------------------------------------------------------------===//
// Sizes in the host function
//===----------------------------------------------------------------------===//

static Value multiplySaturating(lowering::Builder &b, Value lhs, Value rhs) {
  Type pair = LLVM::LLVMStructType::getLiteral(b.getContext(),
                                               {b.getI64Type(), b.getI1Type()});
  Value result = LLVM::SMulWithOverflowOp::create(b, pair, lhs, rhs);
  Value product = LLVM::ExtractValueOp::create(b, result, ArrayRef<int64_t>{0});
  Value overflow =
      LLVM::ExtractValueOp::create(b, result, ArrayRef<int64_t>{1});
  Value signs = LLVM::XOrOp::create(b, lhs, rhs);
  Value negative = LLVM::AShrOp::create(b, signs, b.i64(63));
  Value limit = LLVM::XOrOp::create(b, negative, b.i64(INT64_MAX));
  return LLVM::SelectOp::create(b, overflow, limit, product);
}

/// Sizes may be divided before the check that refuses their values has run.
static void avoidDivisionByZero(Operation *division) {
  Value divisor = division->getOperand(1);
  if (matchPattern(divisor, m_NonZero()))
    return;
  lowering::Builder b(division);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value one = arith::ConstantIndexOp::create(b, 1);
  Value isZero =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, divisor, zero);
  division->setOperand(1, arith::SelectOp::create(b, isZero, one, divisor));
}

void lowering::saturateSizes(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
      return;
    if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivSIOp,
            arith::RemSIOp>(op))
      avoidDivisionByZero(op);
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      return;
    Builder b(op);
    Value lhs = b.lower(op->getOperand(0));
    Value rhs = b.lower(op->getOperand(1));
    Value result;
    if (isa<arith::AddIOp>(op))
      result = LLVM::SAddSat::create(b, lhs, rhs);
    else if (isa<arith::SubIOp>(op))
      result = LLVM::SSubSat::create(b, lhs, rhs);
    else
      result = multiplySaturating(b, lhs, rhs);
    op->getResult(0).replaceAllUsesWith(b.cast(result, b.getIndexType()));
    op->erase();
  });
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

namespace {

/// `llvm.fma` would call libm on a CPU without the instruction.
struct LowerFma : ConvertOpToLLVMPattern<math::FmaOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(math::FmaOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(
        op, adaptor.getA(), adaptor.getB(), adaptor.getC());
    return success();
  }
};

/// A value out of range converts to poison, which would void a later check of
/// an index. Frozen, it is merely some integer.
template <typename Op, typename LoweredOp>
struct LowerFloatToInteger : ConvertOpToLLVMPattern<Op> {
  using ConvertOpToLLVMPattern<Op>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Value integer =
        LoweredOp::create(rewriter, op.getLoc(), op.getType(), adaptor.getIn());
    rewriter.replaceOpWithNewOp<LLVM::FreezeOp>(op, integer);
    return success();
  }
};

struct LowerBFloatConstant : ConvertOpToLLVMPattern<arith::ConstantOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(arith::ConstantOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!getElementTypeOrSelf(op.getType()).isBF16())
      return rewriter.notifyMatchFailure(op, "not bf16");
    Type i16 = rewriter.getI16Type();
    TypedAttr bits;
    if (auto scalar = dyn_cast<FloatAttr>(op.getValue()))
      bits = rewriter.getIntegerAttr(i16, scalar.getValue().bitcastToAPInt());
    else if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue()))
      bits = dense.bitcast(i16);
    else
      return rewriter.notifyMatchFailure(op, "not a dense constant");
    rewriter.replaceOpWithNewOp<LLVM::ConstantOp>(op, bits);
    return success();
  }
};

/// Compares 32-bit lanes, of which a register holds twice as many. The bound is
/// clamped first so that it fits.
struct LowerCreateMask : ConvertOpToLLVMPattern<vector::CreateMaskOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(vector::CreateMaskOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (op.getType().getRank() != 1)
      return rewriter.notifyMatchFailure(op, "not one-dimensional");
    Location loc = op.getLoc();
    auto width = static_cast<int32_t>(op.getType().getNumElements());
    auto constant = [&](int64_t value) -> Value {
      return LLVM::ConstantOp::create(rewriter, loc,
                                      rewriter.getI64IntegerAttr(value));
    };
    Value bound = adaptor.getOperands().front();
    bound = LLVM::SMaxOp::create(rewriter, loc, bound, constant(0));
    bound = LLVM::SMinOp::create(rewriter, loc, bound, constant(width));
    bound = LLVM::TruncOp::create(rewriter, loc, rewriter.getI32Type(), bound);
    Value lanes = LLVM::ConstantOp::create(
        rewriter, loc,
        rewriter.getI32VectorAttr(llvm::to_vector(llvm::seq(width))));
    bound = vector::BroadcastOp::create(rewriter, loc, lanes.getType(), bound);
    rewriter.replaceOpWithNewOp<LLVM::ICmpOp>(op, LLVM::ICmpPredicate::slt,
                                              lanes, bound);
    return success();
  }
};

} // namespace

void lowering::populateArithmeticPatterns(const LLVMTypeConverter &converter,
                                          RewritePatternSet &patterns) {
  patterns.add<LowerBFloatConstant, LowerCreateMask, LowerFma,
               LowerFloatToInteger<arith::FPToSIOp, LLVM::FPToSIOp>,
               LowerFloatToInteger<arith::FPToUIOp, LLVM::FPToUIOp>>(
      converter, /*benefit=*/2);
}
