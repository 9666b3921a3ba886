#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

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

/// An Expand comes in as gathers that repeat an axis of one element.
Value withoutBroadcasts(Value value) {
  auto gather = producer<GatherOp>(value);
  const bool repeats = gather && shapeOf(gather.getInput())[gather.getAxis()] == 1;
  return repeats ? withoutBroadcasts(gather.getInput()) : withoutCasts(value);
}

template <typename Op>
std::optional<BesideNumber> withFiniteNumber(Value value) {
  const std::optional<BesideNumber> found = besideNumber(producer<Op>(value));
  if (!found || !std::isfinite(found->number))
    return std::nullopt;
  return BesideNumber{withoutCasts(found->operand), found->number};
}

/// PyTorch writes an inverse root as one divided by the root.
Value withoutIdleOps(Value value) {
  value = withoutBroadcasts(value);
  const auto multiple = withFiniteNumber<MulOp>(value);
  return multiple && multiple->number == 1 ? withoutIdleOps(multiple->operand) : value;
}

/// gain / sqrt(statistic + epsilon)
struct InverseRoot {
  Value statistic;
  float epsilon = 0;
  float gain = 1;

  /// The powers may come in any number of steps.
  static std::optional<InverseRoot> match(Value value) {
    // PyTorch's normalize divides by max(length, 1e-12). So low a floor only keeps zeros at zero,
    // and its square under the root does that too.
    constexpr float kHighestFloor = 1e-6F;
    InverseRoot root{withoutIdleOps(value)};
    float exponent = 1;
    for (Value &at = root.statistic;; at = withoutIdleOps(at.getDefiningOp()->getOperand(0))) {
      auto clip = at.getDefiningOp<PointwiseOp>();
      if (auto power = at.getDefiningOp<PowOp>()) {
        exponent *= power.getExponent().convertToFloat();
      } else if (clip && clip.is(ops::PointwiseKind::Clip) && exponent == -1) {
        const auto [floor, ceiling] = clip.function().arguments;
        if (floor < 0 || floor > kHighestFloor || ceiling != std::numeric_limits<float>::max())
          return std::nullopt;
        root.epsilon = floor * floor;
      } else {
        break;
      }
    }
    if (const auto sum = withFiniteNumber<AddOp>(root.statistic)) {
      root.statistic = sum->operand;
      root.epsilon += sum->number;
    }
    // A sum is a multiple of a mean.
    if (const auto multiple = withFiniteNumber<MulOp>(root.statistic);
        multiple && multiple->number > 0) {
      root.statistic = multiple->operand;
      root.epsilon /= multiple->number;
      root.gain = 1 / std::sqrt(multiple->number);
    }
    return exponent == -0.5F && root.epsilon >= 0 ? std::optional(root) : std::nullopt;
  }
};

/// Normalises the axes that a mean shrinks to `means`.
Value createNormalize(mlir::OpBuilder &builder, mlir::Location location, Value x,
                      const Shape &means, float epsilon, bool isRms) {
  const auto transposed = [&](Value input, llvm::ArrayRef<int64_t> axes) -> Value {
    if (llvm::is_sorted(axes))
      return input;
    return TransposeOp::create(
        builder, location,
        tensorType(builder.getContext(), compiler::permuted(shapeOf(input), axes)), input, axes);
  };
  const Shape axes = averagedAxesLast(shapeOf(x), means);
  const Value moved = transposed(x, axes);
  const int64_t rows = elementCount(means), length = elementCount(shapeOf(x)) / rows;
  const Value inRows = llvm::ArrayRef(shapeOf(moved)).take_back() == llvm::ArrayRef(length)
                           ? moved
                           : createReshape(builder, location, moved, {rows, length});
  const Value normal =
      NormalizeOp::create(builder, location, inRows, llvm::APFloat(epsilon), isRms);
  return transposed(createReshape(builder, location, normal, shapeOf(moved)),
                    mlir::invertPermutationVector(axes));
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
    const std::optional<InverseRoot> root = InverseRoot::match(factor);
    if (!root || deviation.getType() != product.getType())
      return nullptr;
    const mlir::Type means = root->statistic.getType();
    Value x = centred(deviation, means);
    const bool isRms = !x || varianceOf(root->statistic, means) != x;
    if (isRms)
      x = squared(averaged(root->statistic, means));
    if (isRms && x != deviation)
      return nullptr;
    llvm::SmallVector<mlir::Location> locations;
    collectLocations(product, x, locations);
    const mlir::Location location = rewriter.getFusedLoc(locations);
    const Value normal =
        createNormalize(rewriter, location, x, shapeOf(root->statistic), root->epsilon, isRms);
    if (root->gain == 1)
      return normal;
    return MulOp::create(rewriter, location, normal.getType(), normal,
                         createConstant(rewriter, location, Floats::filled({}, root->gain)));
  });
  if (!result)
    return rewriter.notifyMatchFailure(product,
                                       "it is no division by a deviation or a root mean square");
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
