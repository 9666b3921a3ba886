#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"

#include <llvm/ADT/SetVector.h>

#include <cmath>

namespace npuvae::nn {

#define GEN_PASS_DEF_RECOGNIZELINEARATTENTIONPASS
#include "compiler/dialect/nn/transforms/passes.pass-decls.inc"

namespace {

/// A stack of matrices, or of their transposes, behind any casts and swaps of the last two axes. So
/// one pattern serves a model whose tokens are rows, and one whose tokens are columns. Asking what
/// it is not gives null ones, of which anything may be asked again.
class Matrices {
public:
  Matrices() = default;
  Matrices(mlir::Value value, bool isTransposed) : value_(value), isTransposed_(isTransposed) {
    if (rank() < 2) {
      value_ = nullptr;
      return;
    }
    for (;;) {
      auto transpose = as<TransposeOp>();
      auto cast = as<ReshapeOp>();
      if (transpose && llvm::equal(transpose.getPermutation(), swap()))
        isTransposed_ = !isTransposed_;
      else if (!cast || cast.getInput().getType() != cast.getType())
        return;
      value_ = value_.getDefiningOp()->getOperand(0);
    }
  }

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Matrices &) const = default;

  mlir::Value stored() const { return value_; }
  Matrices transposed() const { return value_ ? Matrices(value_, !isTransposed_) : Matrices(); }
  Shape shape() const {
    return isTransposed_ ? compiler::permuted(shapeOf(value_), swap()) : shapeOf(value_);
  }
  uint64_t columnAxis() const { return rank() - (isTransposed_ ? 2 : 1); }

  template <typename Op>
  Op as() const {
    return value_ ? value_.getDefiningOp<Op>() : nullptr;
  }

  /// Of an op that keeps the axes in their places.
  Matrices operand(unsigned index) const {
    return {value_.getDefiningOp()->getOperand(index), isTransposed_};
  }

  /// Factor 0 is the left one.
  Matrices factor(unsigned index) const {
    return as<MatMulOp>() ? operand(isTransposed_ ? 1 - index : index) : Matrices();
  }

  /// The matrices that these are `count` columns of, from `first` on.
  Matrices beforeSlicing(int64_t first, int64_t count) const {
    auto slice = as<SliceOp>();
    return slice && slice.getAxis() == columnAxis() && slice.getStartAttr().getInt() == first &&
                   shape().back() == count
               ? operand(0)
               : Matrices();
  }

  /// The operand of a sum or a product whose other operand is one number, and that number.
  template <typename Op>
  std::pair<Matrices, float> besideNumber() const {
    if (const std::optional<BesideNumber> found = nn::besideNumber(as<Op>()))
      return {Matrices(found->operand, isTransposed_), found->number};
    return {};
  }

  mlir::Value build(mlir::OpBuilder &builder, mlir::Location location) const {
    if (!isTransposed_)
      return value_;
    return TransposeOp::create(builder, location, tensorType(builder.getContext(), shape()), value_,
                               swap());
  }

private:
  int64_t rank() const { return std::ssize(shapeOf(value_)); }
  Shape swap() const { return compiler::swapping(rank(), rank() - 2, rank() - 1); }

  mlir::Value value_;
  bool isTransposed_ = false;
};

/// dividend / (total + epsilon), with one total for each row.
struct RowQuotient {
  Matrices dividend;
  Matrices total;
  float epsilon = 0;

  static RowQuotient of(const Matrices &quotient) {
    if (!quotient.as<MulOp>())
      return {};
    for (const unsigned index : {0, 1}) {
      const Matrices factor = quotient.operand(1 - index);
      if (auto power = factor.as<PowOp>(); !power || !power.getExponent().isExactlyValue(-1))
        continue;
      const auto [total, epsilon] = factor.operand(0).besideNumber<AddOp>();
      return {quotient.operand(index), total ? total : factor.operand(0), epsilon};
    }
    return {};
  }
};

/// Each has a row for each token.
struct AttentionMatch {
  Matrices queries;
  Matrices keys;
  Matrices values;
  float epsilon = 0;
};

/// Q (K' [V 1]) has the weighted sums of the values, and in its last column the total weight.
AttentionMatch matchLinearForm(const Matrices &result) {
  const auto [dividend, total, epsilon] = RowQuotient::of(result);
  const int64_t depth = result.shape().back();
  const Matrices sums = dividend.beforeSlicing(0, depth);
  const Matrices summary = sums.factor(1), valuesAndOne = summary.factor(1);
  auto concat = valuesAndOne.as<ConcatOp>();
  if (!concat || total.beforeSlicing(depth, 1) != sums || concat.getParts().size() != 2 ||
      concat.getAxis() != valuesAndOne.columnAxis() || numberIn(concat.getParts()[1]) != 1.0F)
    return {};
  return {sums.factor(0), summary.factor(0).transposed(), valuesAndOne.operand(0), epsilon};
}

/// The importer spells a sum as a mean times a count.
bool isSumOfEachRow(const Matrices &total, const Matrices &terms) {
  const auto [mean, count] = total.besideNumber<MulOp>();
  const Matrices averaged = mean ? mean : total;
  Shape shape = terms.shape();
  const int64_t columns = std::exchange(shape.back(), 1);
  return averaged.as<MeanOp>() && averaged.operand(0) == terms && averaged.shape() == shape &&
         (mean ? count : 1) == static_cast<float>(columns);
}

/// The scores Q K' are divided by their sums, and then multiply the values.
AttentionMatch matchQuadraticForm(const Matrices &result) {
  const auto [scores, total, epsilon] = RowQuotient::of(result.factor(0));
  if (!scores || !isSumOfEachRow(total, scores))
    return {};
  return {scores.factor(0), scores.factor(1).transposed(), result.factor(1), epsilon};
}

bool isRectified(mlir::Value value) {
  while (llvm::isa_and_present<ReshapeOp, TransposeOp, SliceOp, GatherOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto function = value.getDefiningOp<PointwiseOp>();
  return function && function.is(ops::PointwiseKind::Relu);
}

bool isLinearAttention(const AttentionMatch &match, const Shape &shape) {
  return llvm::all_of(std::array{match.queries, match.keys, match.values},
                      [&](const Matrices &each) {
                        return each && !isConstant(each.stored()) && each.shape() == shape;
                      }) &&
         isRectified(match.queries.stored()) && isRectified(match.keys.stored()) &&
         std::isfinite(match.epsilon) && match.epsilon >= 0;
}

/// The nodes between the operands and the result, with the result's own first.
mlir::Location locationOf(mlir::Operation *last, const AttentionMatch &match) {
  const std::array operands = {match.queries.stored(), match.keys.stored(), match.values.stored()};
  llvm::SetVector<mlir::Operation *> between;
  between.insert(last);
  llvm::SmallVector<mlir::Location> nodes;
  for (size_t index = 0; index < between.size(); ++index) {
    nodes.push_back(between[index]->getLoc());
    for (const mlir::Value value : between[index]->getOperands())
      if (!isConstant(value) && !llvm::is_contained(operands, value))
        between.insert(value.getDefiningOp());
  }
  abridge(nodes);
  return mlir::FusedLoc::get(last->getContext(), nodes);
}

template <typename Op, AttentionMatch (*Match)(const Matrices &)>
llvm::LogicalResult recognizeAttention(Op last, mlir::PatternRewriter &rewriter) {
  for (const bool isTransposed : {false, true}) {
    const Matrices result(last, isTransposed);
    const AttentionMatch match = result ? Match(result) : AttentionMatch();
    if (!result || !isLinearAttention(match, result.shape()))
      continue;
    const mlir::Location location = locationOf(last, match);
    const Shape shape = result.shape();
    const Shape stack = {elementCount(llvm::ArrayRef(shape).drop_back(2)), shape.rbegin()[1],
                         shape.back()};
    llvm::SmallVector<mlir::Value> operands;
    for (const Matrices &operand : {match.queries, match.keys, match.values})
      operands.push_back(
          createReshape(rewriter, location, operand.build(rewriter, location), stack));
    const mlir::Value attention =
        LinearAttentionOp::create(rewriter, location, operands[0].getType(), operands[0],
                                  operands[1], operands[2], 1, llvm::APFloat(match.epsilon));
    rewriter.replaceOp(last,
                       Matrices(createReshape(rewriter, location, attention, shape), isTransposed)
                           .build(rewriter, location));
    return llvm::success();
  }
  return rewriter.notifyMatchFailure(last, "it does not end a linear attention");
}

struct RecognizeLinearAttentionPass
    : impl::RecognizeLinearAttentionPassBase<RecognizeLinearAttentionPass> {
  void runOnOperation() override {
    if (llvm::failed(applyPatterns(getOperation(), recognizeAttention<MulOp, matchLinearForm>,
                                   recognizeAttention<MatMulOp, matchQuadraticForm>)))
      signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::nn
