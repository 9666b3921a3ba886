#include "ops/fast_products.h"

#include "ops/conv_geometry.h"
#include "ops/op_rules.h"
#include "ops/simd/matmul.h"

#include <hwy/aligned_allocator.h>

#include <new>

namespace npuvae::reference {
namespace {

/// Enough to hide the reading of the right operand, and few enough to stay in the cache.
constexpr int64_t kRowsAtOnce = 16 * cpu::kRowGroup;

hwy::AlignedFreeUniquePtr<float[]> alignedZeros(int64_t count) {
  auto floats = hwy::AllocateAligned<float>(count);
  if (!floats)
    throw std::bad_alloc();
  std::fill_n(floats.get(), count, 0.0F);
  return floats;
}

/// Multiplies `rows` rows by a matrix. `right(k, column)` gives its elements, `fill(row, to)`
/// writes a row of the left operand, and `take(row, sums)` receives one of the result.
void multiplyRows(int64_t rows, cpu::PackedShape shape, ThreadPool &pool, const auto &right,
                  const auto &fill, const auto &take) {
  const auto packed = alignedZeros(shape.size());
  const int64_t panel = cpu::panelWidth();
  pool.forEach(ceilDiv(shape.columns, panel), [&](int64_t index, int) {
    const int64_t first = index * panel, count = std::min(panel, shape.columns - first);
    for (int64_t k = 0; k < shape.depth; ++k)
      for (int64_t column = 0, at = shape.offset(k, first, panel); column < count; ++column)
        packed[at + column] = right(k, first + column);
  });
  const int64_t perWorker =
      kRowsAtOnce * (cpu::scratchStride(shape.depth) + cpu::scratchStride(shape.columns));
  const auto scratch = alignedZeros(pool.size() * perWorker);
  pool.forEach(ceilDiv(rows, kRowsAtOnce), [&](int64_t task, int worker) {
    const int64_t first = task * kRowsAtOnce;
    const cpu::Rows left{&scratch[worker * perWorker], std::min(kRowsAtOnce, rows - first),
                         shape.depth};
    const cpu::Rows sums{left[kRowsAtOnce], left.count, shape.columns};
    for (int64_t row = 0; row < left.count; ++row)
      fill(first + row, left[row]);
    cpu::multiply(left, packed.get(), shape, nullptr, sums);
    for (int64_t row = 0; row < left.count; ++row)
      take(first + row, sums[row]);
  });
}

/// Writes one group's [height, width, in] inputs of a pixel of the result.
void gatherPatch(const FloatTensor &image, const ops::ConvGeometry &geometry, int64_t group,
                 int64_t pixel, float *to) {
  const auto &[down, across, groups, depth, outputs] = geometry;
  const int64_t height = image.shape[1], width = image.shape[2];
  const int64_t line = pixel / across.outputs(width), column = pixel % across.outputs(width);
  const int64_t top = line / down.outputs(height) * height, row = line % down.outputs(height);
  for (int64_t ky = 0; ky < down.taps; ++ky) {
    for (int64_t kx = 0; kx < across.taps; ++kx, to += depth) {
      const int64_t y = down.inputOf(row, ky), x = across.inputOf(column, kx);
      if (y >= 0 && y < height && x >= 0 && x < width)
        std::copy_n(&image.values[((top + y) * width + x) * image.channels() + group * depth],
                    depth, to);
      else
        std::fill_n(to, depth, 0.0F);
    }
  }
}

} // namespace

FloatTensor fastConv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                     ThreadPool &pool, const ops::Conv &params) {
  const auto geometry = ops::ConvGeometry::of(params, weights.shape);
  const cpu::PackedShape shape{geometry.taps() * geometry.groupDepth, geometry.groupOutputs};
  FloatTensor result = FloatTensor::zeros(geometry.resultShape(image.shape));
  for (int64_t group = 0; group < geometry.groups; ++group) {
    const int64_t first = group * shape.columns;
    multiplyRows(
        ops::rowCount(result.shape), shape, pool,
        [&](int64_t k, int64_t output) {
          return weights.values[(first + output) * shape.depth + k];
        },
        [&](int64_t pixel, float *to) { gatherPatch(image, geometry, group, pixel, to); },
        [&](int64_t pixel, const float *sums) {
          std::transform(sums, sums + shape.columns, &bias.values[first],
                         &result.values[pixel * result.channels() + first], std::plus());
        });
  }
  return result;
}

FloatTensor fastMatMul(const FloatTensor &left, const FloatTensor &right, ThreadPool &pool) {
  const int64_t matrices = right.shape.size() == 3 ? right.shape[0] : 1;
  const cpu::PackedShape shape{ops::rowCount(right.shape) / matrices, right.channels()};
  const int64_t rows = ops::rowCount(left.shape) / matrices;
  Shape extents = left.shape;
  extents.back() = shape.columns;
  FloatTensor result = FloatTensor::zeros(std::move(extents));
  for (int64_t matrix = 0; matrix < matrices; ++matrix)
    multiplyRows(
        rows, shape, pool,
        [&](int64_t k, int64_t column) {
          return right.values[(matrix * shape.depth + k) * shape.columns + column];
        },
        [&](int64_t row, float *to) {
          std::copy_n(&left.values[(matrix * rows + row) * left.channels()], shape.depth, to);
        },
        [&](int64_t row, const float *sums) {
          std::copy_n(sums, shape.columns, &result.values[(matrix * rows + row) * shape.columns]);
        });
  return result;
}

} // namespace npuvae::reference
