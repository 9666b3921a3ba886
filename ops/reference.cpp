#include "ops/reference.h"

#include "ops/integer_math.h"
#include "ops/op_rules.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <limits>

namespace npuvae::reference {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using MatrixView = Eigen::Map<Matrix>;
using ConstMatrixView = Eigen::Map<const Matrix>;

/// Rows of a product that one task computes. This bounds the memory of a convolution's patches.
constexpr int64_t kRowsPerTask = 512;

/// One row per pixel, one column per channel.
MatrixView rowsOf(FloatTensor &tensor) {
  return {tensor.values.data(), ops::rowCount(tensor.shape), tensor.channels()};
}

ConstMatrixView rowsOf(const FloatTensor &tensor) {
  return {tensor.values.data(), ops::rowCount(tensor.shape), tensor.channels()};
}

FloatTensor zerosWithChannels(ops::Shape shape, int64_t channels) {
  shape.back() = channels;
  return FloatTensor::zeros(std::move(shape));
}

void forEachRowRange(int64_t rows, ThreadPool &pool,
                     const std::function<void(int64_t first, int64_t count)> &body) {
  pool.forEach(ceilDiv(rows, kRowsPerTask), [&](int64_t task, int) {
    body(task * kRowsPerTask, std::min(kRowsPerTask, rows - task * kRowsPerTask));
  });
}

/// im2col: row i holds the [height, width, in] neighbourhood of pixel `first + i`.
Matrix patches(const FloatTensor &image, const ops::Shape &weights, int64_t first, int64_t count) {
  const int64_t height = image.shape[1], width = image.shape[2];
  const int64_t kernelHeight = weights[1], kernelWidth = weights[2], depth = weights[3];
  Matrix result = Matrix::Zero(count, kernelHeight * kernelWidth * depth);
  for (int64_t pixel = first; pixel < first + count; ++pixel) {
    for (int64_t tap = 0; tap < kernelHeight * kernelWidth; ++tap) {
      const int64_t dy = tap / kernelWidth - kernelHeight / 2;
      const int64_t dx = tap % kernelWidth - kernelWidth / 2;
      const int64_t y = pixel / width % height + dy, x = pixel % width + dx;
      if (y >= 0 && y < height && x >= 0 && x < width)
        result.row(pixel - first).segment(tap * depth, depth) =
            rowsOf(image).row(pixel + dy * width + dx).head(depth);
    }
  }
  return result;
}

template <typename Function>
FloatTensor mapValues(FloatTensor tensor, Function function) {
  std::ranges::transform(tensor.values, tensor.values.begin(), function);
  return tensor;
}

} // namespace

FloatTensor FloatTensor::zeros(ops::Shape shape) {
  std::vector<float> values(ops::rowCount(shape) * shape.back());
  return {std::move(shape), std::move(values)};
}

FloatTensor conv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                 ThreadPool &pool) {
  const int64_t outputs = weights.shape[0];
  const ConstMatrixView filters(weights.values.data(), outputs,
                                std::ssize(weights.values) / outputs);
  FloatTensor result = zerosWithChannels(image.shape, outputs);
  forEachRowRange(ops::rowCount(image.shape), pool, [&](int64_t first, int64_t count) {
    auto sums = rowsOf(result).middleRows(first, count);
    sums.noalias() = patches(image, weights.shape, first, count) * filters.transpose();
    sums.rowwise() += rowsOf(bias).row(0);
  });
  return result;
}

FloatTensor matMul(const FloatTensor &left, const FloatTensor &right, ThreadPool &pool) {
  const int64_t matrices = right.shape.size() == 3 ? right.shape[0] : 1;
  const int64_t depth = ops::rowCount(right.shape) / matrices;
  const int64_t rows = ops::rowCount(left.shape) / matrices;
  FloatTensor result = zerosWithChannels(left.shape, right.channels());
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    forEachRowRange(rows, pool, [&](int64_t first, int64_t count) {
      rowsOf(result).middleRows(matrix * rows + first, count).noalias() =
          rowsOf(left).block(matrix * rows + first, 0, count, depth) *
          rowsOf(right).middleRows(matrix * depth, depth);
    });
  }
  return result;
}

FloatTensor transpose(const FloatTensor &input) {
  const int64_t rows = input.shape.rbegin()[1], columns = input.channels();
  FloatTensor result = input;
  std::swap(result.shape.rbegin()[0], result.shape.rbegin()[1]);
  for (int64_t first = 0; first < std::ssize(input.values); first += rows * columns)
    MatrixView(&result.values[first], columns, rows) =
        ConstMatrixView(&input.values[first], rows, columns).transpose();
  return result;
}

std::vector<Moments> groupMoments(const FloatTensor &input, int64_t groups) {
  const int64_t pixels = ops::rowCount(input.shape) / input.shape[0];
  const int64_t width = input.channels() / groups;
  std::vector<Moments> moments;
  for (int64_t image = 0; image < input.shape[0]; ++image) {
    for (int64_t group = 0; group < groups; ++group) {
      const Matrix values = rowsOf(input).block(image * pixels, group * width, pixels, width);
      const double mean = values.cast<double>().mean();
      moments.push_back({mean, (values.cast<double>().array() - mean).square().mean()});
    }
  }
  return moments;
}

FloatTensor groupNorm(FloatTensor input, const FloatTensor &gamma, const FloatTensor &beta,
                      int64_t groups, float epsilon) {
  const int64_t pixels = ops::rowCount(input.shape) / input.shape[0];
  const int64_t width = input.channels() / groups;
  const std::vector<Moments> moments = groupMoments(input, groups);
  for (int64_t index = 0; index < std::ssize(moments); ++index) {
    const auto [mean, variance] = moments[index];
    auto values =
        rowsOf(input).block(index / groups * pixels, index % groups * width, pixels, width);
    values = ((values.cast<double>().array() - mean) / std::sqrt(variance + epsilon)).cast<float>();
  }
  return affine(std::move(input), gamma, beta);
}

FloatTensor softmax(FloatTensor input) {
  MatrixView rows = rowsOf(input);
  for (auto row : rows.rowwise()) {
    row = (row.array() - row.maxCoeff()).exp();
    row /= static_cast<float>(row.cast<double>().sum());
  }
  return input;
}

FloatTensor upsample(const FloatTensor &image) {
  const int64_t width = image.shape[2];
  FloatTensor result =
      FloatTensor::zeros({image.shape[0], 2 * image.shape[1], 2 * width, image.channels()});
  for (int64_t y = 0; y < result.shape[0] * result.shape[1]; ++y)
    for (int64_t x = 0; x < 2 * width; ++x)
      rowsOf(result).row(y * 2 * width + x) = rowsOf(image).row(y / 2 * width + x / 2);
  return result;
}

FloatTensor add(FloatTensor left, const FloatTensor &right) {
  rowsOf(left) += rowsOf(right);
  return left;
}

FloatTensor affine(FloatTensor input, const FloatTensor &scale, const FloatTensor &shift) {
  rowsOf(input).array().rowwise() *= rowsOf(scale).row(0).array();
  rowsOf(input).rowwise() += rowsOf(shift).row(0);
  return input;
}

FloatTensor silu(FloatTensor input) {
  return mapValues(std::move(input), [](float x) { return x / (1 + std::exp(-x)); });
}

FloatTensor relu(FloatTensor input) {
  return clip(std::move(input), 0, std::numeric_limits<float>::infinity());
}

FloatTensor tanh(FloatTensor input) {
  return mapValues(std::move(input), [](float x) { return std::tanh(x); });
}

FloatTensor clip(FloatTensor input, float min, float max) {
  return mapValues(std::move(input), [=](float x) { return std::clamp(x, min, max); });
}

} // namespace npuvae::reference
