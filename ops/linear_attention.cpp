#include "ops/linear_attention.h"

#include "ops/op_rules.h"

#include <Eigen/Core>

namespace npuvae::reference {
namespace {

/// One head of one image. Its matrices have a row for each token.
class Head {
public:
  using Doubles = Eigen::MatrixXd;

  Head(const AttentionOperands &operands, ops::LinearAttention params, int64_t number)
      : channels_(operands.keys.channels()), depth_(channels_ / params.heads),
        tokens_(ops::rowCount(operands.keys.shape) / operands.keys.shape[0]),
        offset_(number / params.heads * tokens_ * channels_ + number % params.heads * depth_),
        queries_(read(operands.queries).cwiseMax(0)), keys_(read(operands.keys).cwiseMax(0)),
        valuesAndOne_(Doubles::Ones(tokens_, depth_ + 1)) {
    valuesAndOne_.leftCols(depth_) = read(operands.values);
    summary_ = keys_.transpose() * valuesAndOne_;
    const Doubles sums = queries_ * summary_;
    totals_ = sums.col(depth_).array() + double{params.epsilon};
    result_ = sums.leftCols(depth_).array().colwise() / totals_;
  }

  void writeResult(FloatTensor &result) const { write(result_, result); }

  void writeGradients(const FloatTensor &gradient, AttentionOperands &gradients) const {
    Doubles ofSums(tokens_, depth_ + 1);
    ofSums.leftCols(depth_) = read(gradient).array().colwise() / totals_;
    ofSums.col(depth_) = -ofSums.leftCols(depth_).cwiseProduct(result_).rowwise().sum();
    const Doubles ofSummary = queries_.transpose() * ofSums;
    const auto wherePositive = [](const Doubles &operand, const Doubles &slopes) -> Doubles {
      return (operand.array() > 0).select(slopes, 0);
    };
    write(wherePositive(queries_, ofSums * summary_.transpose()), gradients.queries);
    write(wherePositive(keys_, valuesAndOne_ * ofSummary.transpose()), gradients.keys);
    write(keys_ * ofSummary.leftCols(depth_), gradients.values);
  }

private:
  using Stored = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;

  Doubles read(const FloatTensor &tensor) const {
    return Eigen::Map<const Stored, 0, Stride>(&tensor.values[offset_], tokens_, depth_,
                                               Stride(channels_))
        .cast<double>();
  }

  void write(const Doubles &matrix, FloatTensor &tensor) const {
    Eigen::Map<Stored, 0, Stride>(&tensor.values[offset_], tokens_, depth_, Stride(channels_)) =
        matrix.cast<float>();
  }

  int64_t channels_;
  int64_t depth_;
  int64_t tokens_;
  int64_t offset_;
  Doubles queries_;
  Doubles keys_;
  Doubles valuesAndOne_;
  Doubles summary_;
  Eigen::ArrayXd totals_;
  Doubles result_;
};

} // namespace

FloatTensor linearAttention(const AttentionOperands &operands, ops::LinearAttention params,
                            ThreadPool &pool) {
  FloatTensor result = FloatTensor::zeros(operands.keys.shape);
  pool.forEach(result.shape[0] * params.heads,
               [&](int64_t head, int) { Head(operands, params, head).writeResult(result); });
  return result;
}

AttentionOperands linearAttentionGradients(const AttentionOperands &operands,
                                           ops::LinearAttention params, const FloatTensor &gradient,
                                           ThreadPool &pool) {
  const FloatTensor zeros = FloatTensor::zeros(gradient.shape);
  AttentionOperands gradients{zeros, zeros, zeros};
  pool.forEach(gradient.shape[0] * params.heads, [&](int64_t head, int) {
    Head(operands, params, head).writeGradients(gradient, gradients);
  });
  return gradients;
}

} // namespace npuvae::reference
