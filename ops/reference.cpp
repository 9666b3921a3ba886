#include "ops/reference.h"

#include "ops/conv_geometry.h"
#include "ops/op_rules.h"
#include "support/integer_math.h"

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

FloatTensor zerosWithChannels(Shape shape, int64_t channels) {
  shape.back() = channels;
  return FloatTensor::zeros(std::move(shape));
}

void forEachRowRange(int64_t rows, ThreadPool &pool,
                     const std::function<void(int64_t first, int64_t count)> &body) {
  pool.forEach(ceilDiv(rows, kRowsPerTask), [&](int64_t task, int) {
    body(task * kRowsPerTask, std::min(kRowsPerTask, rows - task * kRowsPerTask));
  });
}

/// im2col: row i holds one group's [height, width, in] inputs of the result's pixel `first + i`.
Matrix patches(const FloatTensor &image, const ops::ConvGeometry &geometry, int64_t group,
               int64_t first, int64_t count) {
  const auto &[down, across, groups, depth, outputs] = geometry;
  const int64_t height = image.shape[1], width = image.shape[2];
  const int64_t resultHeight = down.outputs(height), resultWidth = across.outputs(width);
  const ConstMatrixView pixels = rowsOf(image);
  Matrix result = Matrix::Zero(count, geometry.taps() * depth);
  for (int64_t row = 0; row < count; ++row) {
    const int64_t line = (first + row) / resultWidth, column = (first + row) % resultWidth;
    const int64_t top = line / resultHeight * height, resultY = line % resultHeight;
    for (int64_t ky = 0; ky < down.taps; ++ky) {
      for (int64_t kx = 0; kx < across.taps; ++kx) {
        const int64_t y = down.inputOf(resultY, ky), x = across.inputOf(column, kx);
        if (y >= 0 && y < height && x >= 0 && x < width)
          result.row(row).segment((ky * across.taps + kx) * depth, depth) =
              pixels.row((top + y) * width + x).segment(group * depth, depth);
      }
    }
  }
  return result;
}

} // namespace

FloatTensor FloatTensor::zeros(Shape shape) {
  std::vector<float> values(elementCount(shape));
  return {std::move(shape), std::move(values)};
}

FloatTensor conv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                 ThreadPool &pool, const ops::Conv &params) {
  const auto geometry = ops::ConvGeometry::of(params, weights.shape);
  const int64_t outputs = geometry.groupOutputs;
  const ConstMatrixView filters(weights.values.data(), geometry.outputs(),
                                geometry.taps() * geometry.groupDepth);
  FloatTensor result = FloatTensor::zeros(geometry.resultShape(image.shape));
  forEachRowRange(ops::rowCount(result.shape), pool, [&](int64_t first, int64_t count) {
    auto sums = rowsOf(result).middleRows(first, count);
    for (int64_t group = 0; group < geometry.groups; ++group)
      sums.middleCols(group * outputs, outputs).noalias() =
          patches(image, geometry, group, first, count) *
          filters.middleRows(group * outputs, outputs).transpose();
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

FloatTensor pixelNorm(FloatTensor input, const ops::PixelNorm &norm) {
  MatrixView rows = rowsOf(input);
  for (auto row : rows.rowwise()) {
    const auto values = row.cast<double>().array();
    const double mean = norm.centers ? values.mean() : 0;
    const double deviation = std::sqrt((values - mean).square().mean() + norm.epsilon);
    row = ((values - mean) / deviation).cast<float>();
  }
  return input;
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

FloatTensor depthToSpace(const FloatTensor &image, ops::DepthToSpace block, int64_t height,
                         int64_t width) {
  const auto [down, across] = block;
  const int64_t channels = image.channels() / (down * across);
  FloatTensor result = FloatTensor::zeros({image.shape[0], height, width, channels});
  for (int64_t pixel = 0; pixel < ops::rowCount(result.shape); ++pixel) {
    const int64_t index = pixel / width / height, y = pixel / width % height, x = pixel % width;
    const int64_t source = (index * image.shape[1] + y / down) * image.shape[2] + x / across;
    rowsOf(result).row(pixel) =
        rowsOf(image).row(source).segment((y % down * across + x % across) * channels, channels);
  }
  return result;
}

FloatTensor gatherPixels(const FloatTensor &image, const ops::GatherPixels &gather) {
  const std::vector<int64_t> rows = gather.rows.indices(), columns = gather.columns.indices();
  FloatTensor result =
      FloatTensor::zeros({image.shape[0], std::ssize(rows), std::ssize(columns), image.channels()});
  for (int64_t index = 0, pixel = 0; index < image.shape[0]; ++index)
    for (const int64_t y : rows)
      for (const int64_t x : columns)
        rowsOf(result).row(pixel++) =
            rowsOf(image).row((index * image.shape[1] + y) * image.shape[2] + x);
  return result;
}

FloatTensor exponential(FloatTensor input) {
  for (float &value : input.values)
    value = std::exp(value);
  return input;
}

FloatTensor binary(ops::Binary op, FloatTensor left, const FloatTensor &right) {
  std::ranges::transform(left.values, right.values, left.values.begin(), op.row().function);
  return left;
}

FloatTensor affine(FloatTensor input, const FloatTensor &scale, const FloatTensor &shift) {
  rowsOf(input).array().rowwise() *= rowsOf(scale).row(0).array();
  rowsOf(input).rowwise() += rowsOf(shift).row(0);
  return input;
}

FloatTensor pointwise(const ops::Pointwise &op, FloatTensor input) {
  std::ranges::transform(input.values, input.values.begin(), op);
  return input;
}

} // namespace npuvae::reference
