#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

#include <cmath>

namespace npuvae::nn {

#define GEN_PASS_DEF_RECOGNIZENORMALIZEPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using mlir::Value;

/// Casts and Identity nodes come in as reshapes that change nothing.
Value withoutCasts(Value value) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  const bool isCast = reshape && reshape.getInput().getType() == value.getType();
  return isCast ? withoutCasts(reshape.getInput()) : value;
}

template <typename Op>
Op producer(Value value) {
  return value ? withoutCasts(value).getDefiningOp<Op>() : nullptr;
}

/// Tries `match` on the operands of a commutative op in both orders, and gives its first success.
template <typename Op, typename Match>
auto matchOperands(Value value, Match match) -> decltype(match(value, value)) {
  Op op = producer<Op>(value);
  if (!op)
    return {};
  const Value lhs = withoutCasts(op.getLhs()), rhs = withoutCasts(op.getRhs());
  auto result = match(lhs, rhs);
  return result ? result : match(rhs, lhs);
}

// Each of these gives x if the value is that function of x, and null if not.

Value negated(Value value) {
  return matchOperands<MulOp>(
      value, [](Value x, Value factor) { return numberIn(factor) == -1.0F ? x : nullptr; });
}

Value squared(Value value) {
  if (auto power = producer<PowOp>(value); power && power.getExponent().isExactlyValue(2))
    return withoutCasts(power.getInput());
  return matchOperands<MulOp>(value, [](Value x, Value y) { return x == y ? x : nullptr; });
}

/// `means` is the type of every mean in one normalisation, so they all span the same axes.
Value averaged(Value value, mlir::Type means) {
  auto mean = producer<MeanOp>(value);
  return mean && mean.getType() == means ? withoutCasts(mean.getInput()) : nullptr;
}

/// x - mean(x)
Value centred(Value value, mlir::Type means) {
  return matchOperands<AddOp>(value, [&](Value x, Value offset) {
    return averaged(negated(offset), means) == x ? x : nullptr;
  });
}

/// mean((x - mean(x))^2), or mean(x^2) - mean(x)^2
Value varianceOf(Value value, mlir::Type means) {
  if (const Value x = centred(squared(averaged(value, means)), means))
    return x;
  return matchOperands<AddOp>(value, [&](Value meanSquare, Value offset) {
    const Value x = squared(averaged(meanSquare, means));
    return averaged(squared(negated(offset)), means) == x ? x : nullptr;
  });
}

/// Gives epsilon if the value is (variance(x) + epsilon)^-1/2, in any number of steps.
std::optional<float> inverseDeviation(Value value, Value x) {
  const mlir::Type means = value.getType();
  float exponent = 1;
  while (auto power = producer<PowOp>(value)) {
    exponent *= power.getExponent().convertToFloat();
    value = power.getInput();
  }
  return matchOperands<AddOp>(value, [&](Value variance, Value addend) {
    const std::optional<float> epsilon = numberIn(addend);
    const bool matches = exponent == -0.5F && epsilon && std::isfinite(*epsilon) && *epsilon >= 0 &&
                         varianceOf(variance, means) == x;
    return matches ? epsilon : std::nullopt;
  });
}

/// The locations of the ops that compute `value` from `x`, in the order in which they run.
void collectLocations(Value value, Value x, llvm::SmallVectorImpl<mlir::Location> &locations) {
  if (value == x || isConstant(value))
    return;
  for (const Value operand : value.getDefiningOp()->getOperands())
    collectLocations(operand, x, locations);
  locations.push_back(value.getLoc());
}

llvm::LogicalResult recognizeNormalize(MulOp product, mlir::PatternRewriter &rewriter) {
  const Value result = matchOperands<MulOp>(product, [&](Value deviation, Value factor) -> Value {
    const Value x = centred(deviation, factor.getType());
    const std::optional<float> epsilon = x ? inverseDeviation(factor, x) : std::nullopt;
    if (!epsilon)
      return nullptr;
    llvm::SmallVector<mlir::Location> locations;
    collectLocations(product, x, locations);
    const mlir::Location location = rewriter.getFusedLoc(locations);
    const int64_t rows = elementCount(shapeOf(factor));
    const mlir::Type matrix =
        tensorType(rewriter.getContext(), {rows, elementCount(shapeOf(x)) / rows});
    const Value normal =
        NormalizeOp::create(rewriter, location, ReshapeOp::create(rewriter, location, matrix, x),
                            llvm::APFloat(*epsilon));
    return ReshapeOp::create(rewriter, location, product.getType(), normal);
  });
  if (!result)
    return rewriter.notifyMatchFailure(product, "it is not (x - mean) / sqrt(variance + epsilon)");
  rewriter.replaceOp(product, result);
  return llvm::success();
}

struct RecognizeNormalizePass : impl::RecognizeNormalizePassBase<RecognizeNormalizePass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), recognizeNormalize)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
