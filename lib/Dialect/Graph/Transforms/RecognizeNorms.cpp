// Finds layer and RMS norms where they are spelled out. A layer norm is found
// in two steps, as the RMS norm of a value less its mean.

#include "Simplify.h"

using namespace mlir;
using namespace rabbet::graph;

namespace {
/// The mean of `input` over `axes`.
struct Mean {
  Value input;
  ArrayRef<int64_t> axes;
};

/// `sqrt(mean(input * input) + epsilon)`
struct RootMeanSquare : Mean {
  double epsilon;
};
} // namespace

/// Also matches a sum that is divided by the number of its elements.
static std::optional<Mean> matchMean(Value value) {
  auto quotient = value.getDefiningOp<DivOp>();
  auto reduce =
      (quotient ? quotient.getLhs() : value).getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getType() != value.getType() ||
      reduce.getReduction() != (quotient ? Reduction::Sum : Reduction::Mean))
    return std::nullopt;
  if (quotient) {
    Shape shape = getShape(reduce.getInput());
    Size count = 1;
    for (int64_t axis : reduce.getAxes())
      count = count * shape[axis];
    if (!count.isConstant() || getFloatSplat(quotient.getRhs()) !=
                                   static_cast<double>(count.getOffset()))
      return std::nullopt;
  }
  return Mean{reduce.getInput(), reduce.getAxes()};
}

/// Matches what stands under the root.
static std::optional<RootMeanSquare> matchRadicand(Value value) {
  std::optional<double> epsilon = 0;
  if (auto sum = value.getDefiningOp<AddOp>()) {
    epsilon = getFloatSplat(sum.getRhs());
    value = sum.getLhs();
  }
  std::optional<Mean> mean = matchMean(value);
  auto square = mean ? mean->input.getDefiningOp<MulOp>() : nullptr;
  // The op holds its epsilon as an f32.
  if (!square || square.getLhs() != square.getRhs() || !epsilon ||
      static_cast<float>(*epsilon) != *epsilon)
    return std::nullopt;
  return RootMeanSquare{{square.getLhs(), mean->axes}, *epsilon};
}

static std::optional<RootMeanSquare> matchPower(Value value, double exponent) {
  auto power = value.getDefiningOp<PowOp>();
  if (!power || getFloatSplat(power.getRhs()) != exponent)
    return std::nullopt;
  return matchRadicand(power.getLhs());
}

static std::optional<RootMeanSquare> matchRoot(Value value) {
  if (auto root = value.getDefiningOp<SqrtOp>())
    return matchRadicand(root.getInput());
  return matchPower(value, 0.5);
}

static std::optional<RootMeanSquare> matchReciprocalRoot(Value value) {
  auto quotient = value.getDefiningOp<DivOp>();
  if (quotient && getFloatSplat(quotient.getLhs()) == 1.0)
    return matchRoot(quotient.getRhs());
  return matchPower(value, -0.5);
}

/// `op` divides `numerator` by `divisor`. Some models apply the norm's weights
/// to the numerator first.
static LogicalResult replaceNorm(Operation *op, Value numerator,
                                 const RootMeanSquare &divisor,
                                 PatternRewriter &rewriter,
                                 ConstantQuery &constants) {
  Value weights;
  auto product = numerator.getDefiningOp<MulOp>();
  if (numerator != divisor.input && product &&
      constants.isConstant(product.getRhs())) {
    numerator = product.getLhs();
    weights = product.getRhs();
  }
  if (numerator != divisor.input)
    return rewriter.notifyMatchFailure(op, "divides by another value's norm");
  Location location = getLocationBetween(
      {numerator, weights ? weights : numerator}, op->getResult(0));
  recognitionRemarks.passed(
      op->getLoc(), [] { return "a spelled-out RMS norm becomes one op"; });
  Value result = build<NormOp>(rewriter, location, numerator, divisor.axes,
                               APFloat(static_cast<float>(divisor.epsilon)),
                               /*centered=*/false);
  if (weights)
    result = build<MulOp>(rewriter, product.getLoc(), result, weights);
  rewriter.replaceOp(op, result);
  return success();
}

static LogicalResult recognizeQuotient(DivOp op, PatternRewriter &rewriter,
                                       ConstantQuery &constants) {
  std::optional<RootMeanSquare> divisor = matchRoot(op.getRhs());
  if (!divisor)
    return rewriter.notifyMatchFailure(op, "no root mean square divides");
  return replaceNorm(op, op.getLhs(), *divisor, rewriter, constants);
}

static LogicalResult recognizeProduct(MulOp op, PatternRewriter &rewriter,
                                      ConstantQuery &constants) {
  for (unsigned side : {0, 1})
    if (auto divisor = matchReciprocalRoot(op->getOperand(side)))
      return replaceNorm(op, op->getOperand(1 - side), *divisor, rewriter,
                         constants);
  return rewriter.notifyMatchFailure(op, "no root mean square divides");
}

static LogicalResult recognizeCentering(NormOp op, PatternRewriter &rewriter) {
  auto difference = op.getInput().getDefiningOp<SubOp>();
  std::optional<Mean> mean =
      difference ? matchMean(difference.getRhs()) : std::nullopt;
  if (!mean || mean->input != difference.getLhs() || mean->axes != op.getAxes())
    return rewriter.notifyMatchFailure(op, "input is no value less its mean");
  rewriter.modifyOpInPlace(op, [&] {
    op->setLoc(getLocationBetween(mean->input, op));
    op.getInputMutable().assign(mean->input);
    op.setCentered(true);
  });
  recognitionRemarks.passed(difference.getLoc(), [] {
    return "the RMS norm of a value less its mean becomes a layer norm";
  });
  return success();
}

void rabbet::graph::addNormRecognition(Rewrites &rewrites) {
  rewrites.add(recognizeQuotient);
  rewrites.add(recognizeProduct);
  rewrites.add(recognizeCentering);
}
