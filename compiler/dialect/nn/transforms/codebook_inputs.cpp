#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

#include <limits>

namespace npuvae::nn {

#define GEN_PASS_DEF_CODEBOOKINPUTSPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

using mlir::Value;

int64_t lastExtentOf(Value value) {
  const Shape shape = shapeOf(value);
  return shape.empty() ? 1 : shape.back();
}

/// The operands of a sum or a product, with a constant last.
template <typename Op>
std::optional<std::pair<Value, Value>> operandsOf(Value value) {
  Op op = value.getDefiningOp<Op>();
  if (!op)
    return std::nullopt;
  const Value lhs = op.getLhs(), rhs = op.getRhs();
  return isConstant(lhs) ? std::pair(rhs, lhs) : std::pair(lhs, rhs);
}

/// Nothing if the number has a shape that broadcasts the operand.
template <typename Op>
std::optional<BesideNumber> withNumber(Value value) {
  const std::optional<BesideNumber> found = besideNumber(value.getDefiningOp<Op>());
  return found && elementCount(shapeOf(found->operand)) == elementCount(shapeOf(value))
             ? found
             : std::nullopt;
}

/// The distances [pixels, codes] as rows * weights + biases. What all codes share is left out.
class Distances {
public:
  Distances(int64_t pixels, int64_t codes, int64_t channels)
      : weights(channels * codes), biases(codes), pixels_(pixels), codes_(codes),
        channels_(channels) {}

  /// Fails if the term is of another form.
  bool add(Value term, float factor) {
    // A sum may read one value twice at each level.
    constexpr int kMaxTerms = 64;
    if (++terms_ > kMaxTerms)
      return false;
    term = behindReshapes(term);
    if (const auto scaled = withNumber<MulOp>(term))
      return add(scaled->operand, factor * scaled->number);
    if (auto mean = term.getDefiningOp<MeanOp>();
        mean && lastExtentOf(mean) == 1 && elementCount(shapeOf(mean)) == pixels_ * codes_)
      return addSquaredDifferences(mean.getInput(), factor / static_cast<float>(channels_));
    if (lastExtentOf(term) != codes_ || elementCount(shapeOf(term)) != pixels_ * codes_)
      return false;
    if (auto product = term.getDefiningOp<MatMulOp>())
      return isConstant(product.getRhs()) && !product.getTransposeRhs() &&
             addProduct(product.getLhs(), constantValue(product.getRhs()), factor);
    auto sum = term.getDefiningOp<AddOp>();
    return sum && llvm::all_of(sum->getOperands(), [&](Value operand) {
             return lastExtentOf(operand) == 1 ||
                    (isConstant(operand) ? addBiases(constantValue(operand), factor)
                                         : add(operand, factor));
           });
  }

  Value rows;
  std::vector<float> weights;
  std::vector<float> biases;

private:
  bool addBiases(const Floats &values, float factor) {
    if (values.size() != codes_)
      return false;
    values.forEach([&](int64_t code, float value) { biases[code] += factor * value; });
    return true;
  }

  bool addWeights(Value source, const Floats &matrix, float factor) {
    if (rows || lastExtentOf(source) != channels_ || matrix.size() != channels_ * codes_ ||
        elementCount(shapeOf(source)) != pixels_ * channels_)
      return false;
    rows = source;
    matrix.forEach([&](int64_t index, float value) { weights[index] = factor * value; });
    return true;
  }

  /// torch.cdist puts each pixel's squared length and a one beside its channels.
  bool addProduct(Value left, const Floats &right, float factor) {
    auto concat = left.getDefiningOp<ConcatOp>();
    if (!concat || concat.getAxis() + 1 != shapeOf(concat).size())
      return addWeights(left, right, factor);
    int64_t start = 0;
    return llvm::all_of(concat.getParts(), [&](Value part) {
      const int64_t width = lastExtentOf(part);
      const Floats matrix = right.sliced(std::ssize(right.shape()) - 2, start, width);
      start += width;
      if (const std::optional<float> number = numberIn(part))
        return addBiases(matrix, factor * *number);
      return (width == 1 && isAll(matrix, matrix.front())) || addWeights(part, matrix, factor);
    });
  }

  /// (x + c)^2 = x^2 + 2 x c + c^2, on [pixels, codes, channels].
  bool addSquaredDifferences(Value squares, float factor) {
    auto power = squares.getDefiningOp<PowOp>();
    const auto operands = power && power.getExponent().isExactlyValue(2)
                              ? operandsOf<AddOp>(power.getInput())
                              : std::nullopt;
    if (!operands || !isConstant(operands->second))
      return false;
    const Floats offsets = constantValue(operands->second);
    const Shape shape = shapeOf(squares), tail = {codes_, channels_};
    if (shape.size() < 2 || !llvm::equal(llvm::ArrayRef(shape).take_back(2), tail) ||
        elementCount(shape) != pixels_ * codes_ * channels_ ||
        !llvm::equal(llvm::ArrayRef(offsets.shape()).take_back(2), tail) ||
        offsets.size() != codes_ * channels_)
      return false;
    offsets.forEach(
        [&](int64_t index, float value) { biases[index / channels_] += factor * value * value; });
    return addWeights(operands->first, offsets.reshaped(tail).transposed({1, 0}), 2 * factor);
  }

  int64_t pixels_;
  int64_t codes_;
  int64_t channels_;
  int terms_ = 0;
};

/// A root keeps the order of distances, and so does the clip at zero that guards it.
Value behindRoot(Value distances) {
  auto root = behindReshapes(distances).getDefiningOp<PowOp>();
  if (!root || !root.getExponent().isExactlyValue(0.5))
    return distances;
  auto guard = behindReshapes(root.getInput()).getDefiningOp<PointwiseOp>();
  const bool guards = guard && guard.is(ops::PointwiseKind::Clip) &&
                      guard.function().arguments[0] < std::numeric_limits<float>::epsilon() &&
                      guard.function().arguments[1] == std::numeric_limits<float>::max();
  return guards ? guard.getInput() : root.getInput();
}

llvm::LogicalResult recognizeQuantizer(LookUpOp lookUp, mlir::PatternRewriter &rewriter) {
  auto nearest = behindReshapes(lookUp.getIndices()).getDefiningOp<ArgMinOp>();
  const Shape table = shapeOf(lookUp.getTable());
  if (!nearest || !isConstant(lookUp.getTable()) || lastExtentOf(nearest.getInput()) != table[0])
    return rewriter.notifyMatchFailure(lookUp, "it does not pick the least of one for each code");
  const int64_t pixels = elementCount(shapeOf(nearest)), codes = table[0], channels = table[1];
  Distances distances(pixels, codes, channels);
  if (!distances.add(behindRoot(nearest.getInput()), 1) || !distances.rows)
    return rewriter.notifyMatchFailure(lookUp, "the distances are of another form");

  llvm::SmallVector<mlir::Operation *> moves;
  Value value = distances.rows;
  while (mlir::Operation *op = value.getDefiningOp()) {
    if (const auto scaled = withNumber<MulOp>(value)) {
      for (float &weight : distances.weights)
        weight *= scaled->number;
      value = scaled->operand;
    } else if (const auto shifted = withNumber<AddOp>(value)) {
      for (const auto [index, weight] : llvm::enumerate(distances.weights))
        distances.biases[index % codes] += shifted->number * weight;
      value = shifted->operand;
    } else if (llvm::isa<ReshapeOp, TransposeOp>(op)) {
      moves.push_back(op);
      value = op->getOperand(0);
    } else {
      return rewriter.notifyMatchFailure(lookUp, "its rows are not those of an input");
    }
  }
  const auto isFinite = [](float number) { return std::isfinite(number); };
  if (!llvm::all_of(distances.weights, isFinite) || !llvm::all_of(distances.biases, isFinite))
    return rewriter.notifyMatchFailure(lookUp, "the distances overflow");

  for (mlir::Operation *move : llvm::reverse(moves)) {
    value = createReshape(rewriter, move->getLoc(), value, shapeOf(move->getOperand(0)));
    mlir::Operation *copy = rewriter.clone(*move);
    copy->setOperand(0, value);
    value = copy->getResult(0);
  }
  value = createReshape(rewriter, lookUp.getLoc(), value, shapeOf(lookUp));
  rewriter.replaceOp(lookUp, NearestCodeOp::create(rewriter, fusedLocation(lookUp, nearest),
                                                   value.getType(), value, distances.weights,
                                                   distances.biases,
                                                   constantValue(lookUp.getTable()).toVector()));
  return llvm::success();
}

/// z + (q - z) only steers the gradients of training.
llvm::LogicalResult dropStraightThrough(AddOp sum, mlir::PatternRewriter &rewriter) {
  for (const unsigned side : {0, 1}) {
    auto difference = behindReshapes(sum->getOperand(side)).getDefiningOp<AddOp>();
    const auto negated = difference ? withNumber<MulOp>(difference.getRhs()) : std::nullopt;
    if (negated && negated->number == -1 && negated->operand.getType() == sum.getType() &&
        sum->getOperand(side).getType() == sum.getType() &&
        difference.getLhs().getType() == sum.getType() &&
        negated->operand == sum->getOperand(1 - side)) {
      rewriter.replaceOp(sum, difference.getLhs());
      return llvm::success();
    }
  }
  return rewriter.notifyMatchFailure(sum, "it does not add back what was subtracted");
}

struct CodebookInputsPass : impl::CodebookInputsPassBase<CodebookInputsPass> {
  void runOnOperation() override {
    if (!getOperation().getOps<LookUpOp>().empty() &&
        llvm::failed(applyPatterns(getOperation(), recognizeQuantizer, dropStraightThrough)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
