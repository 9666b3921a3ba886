#include "ops/fast_products.h"

#include "ops/conv_geometry.h"
#include "ops/op_rules.h"
#include "ops/simd/winograd.h"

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

/// Copies some channels of a pixel of one image of the batch. Outside it they are zeros.
void readPixel(const ImageView &image, int64_t index, int64_t y, int64_t x, int64_t firstChannel,
               int64_t channels, float *to) {
  const int64_t height = image.shape[1], width = image.shape[2];
  if (y >= 0 && y < height && x >= 0 && x < width)
    std::copy_n(&image.values[((index * height + y) * width + x) * image.shape[3] + firstChannel],
                channels, to);
  else
    std::fill_n(to, channels, 0.0F);
}

/// Writes one group's [height, width, in] inputs of a pixel of the result.
void gatherPatch(const ImageView &image, const ops::ConvGeometry &geometry, int64_t group,
                 int64_t pixel, float *to) {
  const auto &[down, across, groups, depth, outputs] = geometry;
  const int64_t height = image.shape[1], width = image.shape[2];
  const int64_t line = pixel / across.outputs(width), column = pixel % across.outputs(width);
  const int64_t index = line / down.outputs(height), row = line % down.outputs(height);
  for (int64_t ky = 0; ky < down.taps; ++ky)
    for (int64_t kx = 0; kx < across.taps; ++kx, to += depth)
      readPixel(image, index, down.inputOf(row, ky), across.inputOf(column, kx), group * depth,
                depth, to);
}

bool suitsWinograd(const ops::ConvGeometry &geometry) {
  constexpr int64_t kNarrow = 64;
  const auto isDense3 = [](const ops::ConvAxis &axis) {
    return axis.taps == cpu::winograd::kKernel && axis.stride == 1 && axis.dilation == 1;
  };
  return geometry.groups == 1 && isDense3(geometry.down) && isDense3(geometry.across) &&
         std::min(geometry.groupDepth, geometry.groupOutputs) > kNarrow;
}

hwy::AlignedFreeUniquePtr<float[]>
transformedFilters(const FloatTensor &weights, const cpu::PackedShape &shape, ThreadPool &pool) {
  using namespace cpu::winograd;
  using cpu::kLine;
  const auto taps = alignedZeros(shape.size() * kTaps);
  pool.forEach(ceilDiv(shape.columns, kLine), [&](int64_t line, int) {
    for (int64_t out = line * kLine; out < std::min(shape.columns, (line + 1) * kLine); ++out)
      for (int64_t tap = 0; tap < kTaps; ++tap)
        for (int64_t in = 0; in < shape.depth; ++in)
          taps[((line * shape.depth + in) * kTaps + tap) * kLine + out % kLine] =
              weights.values[(out * kTaps + tap) * shape.depth + in];
  });
  auto filters = alignedZeros(kPoints * filterStride(shape));
  pool.forEach(shape.depth,
               [&](int64_t in, int) { transformFilters(taps.get(), shape, in, 1, filters.get()); });
  return filters;
}

void convolveByWinograd(const ImageView &image, const FloatTensor &weights, const FloatTensor &bias,
                        ThreadPool &pool, const ops::ConvGeometry &geometry, float *result) {
  using namespace cpu::winograd;
  constexpr int64_t kTilesPerTask = 8 * cpu::kRowGroup;
  const cpu::PackedShape shape{geometry.groupDepth, geometry.groupOutputs};
  const auto filters = transformedFilters(weights, shape, pool);
  const auto biases = alignedZeros(cpu::padded(shape.columns));
  std::ranges::copy(bias.values, biases.get());

  const Shape extents = geometry.resultShape(image.shape);
  const int64_t height = extents[1], width = extents[2];
  const int64_t down = ceilDiv(height, kTile), across = ceilDiv(width, kTile);
  const int64_t tiles = extents[0] * down * across;
  const int64_t stride = cpu::scratchStride(std::max(shape.depth, shape.columns));
  const int64_t pointStride = kTilesPerTask * stride + cpu::kLine;
  const int64_t perWorker = kPoints * stride + (1 + kPoints) * pointStride;
  const auto scratch = alignedZeros(pool.size() * perWorker);
  pool.forEach(ceilDiv(tiles, kTilesPerTask), [&](int64_t task, int worker) {
    const int64_t first = task * kTilesPerTask, count = std::min(kTilesPerTask, tiles - first);
    float *square = &scratch[worker * perWorker], *slots = square + kPoints * stride;
    // Each point's sums replace the previous point's inputs.
    const Spectra sums{{slots, count, shape.columns}, pointStride};
    const Spectra inputs{{slots + pointStride, count, shape.depth}, pointStride};
    const auto cornerOf = [&](int64_t tile) {
      tile += first;
      return std::array{tile / across / down, tile / across % down * kTile, tile % across * kTile};
    };
    const Strip window{{square, kWindow, shape.depth}, kWindow * stride};
    for (int64_t tile = 0; tile < count; ++tile) {
      const auto [index, top, left] = cornerOf(tile);
      for (int64_t at = 0; at < kPoints; ++at) {
        const int64_t y = geometry.down.inputOf(top, at / kWindow);
        const int64_t x = geometry.across.inputOf(left, at % kWindow);
        readPixel(image, index, y, x, 0, shape.depth, window.row(at / kWindow)[at % kWindow]);
      }
      transformInput(window, {inputs.tiles.slice(tile, 1), pointStride});
    }
    for (int point = 0; point < kPoints; ++point)
      cpu::multiply(inputs.point(point), &filters[point * filterStride(shape)], shape, nullptr,
                    sums.point(point));
    const Strip pixels{{square, kTile, shape.columns}, kWindow * stride};
    for (int64_t tile = 0; tile < count; ++tile) {
      const auto [index, top, left] = cornerOf(tile);
      transformOutput({sums.tiles.slice(tile, 1), pointStride}, biases.get(), pixels);
      for (int64_t y = top; y < std::min(height, top + kTile); ++y)
        for (int64_t x = left; x < std::min(width, left + kTile); ++x)
          std::copy_n(pixels.row(y - top)[x - left], shape.columns,
                      result + ((index * height + y) * width + x) * shape.columns);
    }
  });
}

} // namespace

void fastConv(const ImageView &image, const FloatTensor &weights, const FloatTensor &bias,
              ThreadPool &pool, const ops::Conv &params, float *result) {
  const auto geometry = ops::ConvGeometry::of(params, weights.shape);
  if (suitsWinograd(geometry))
    return convolveByWinograd(image, weights, bias, pool, geometry, result);
  const cpu::PackedShape shape{geometry.taps() * geometry.groupDepth, geometry.groupOutputs};
  for (int64_t group = 0; group < geometry.groups; ++group) {
    const int64_t first = group * shape.columns;
    multiplyRows(
        ops::rowCount(geometry.resultShape(image.shape)), shape, pool,
        [&](int64_t k, int64_t output) {
          return weights.values[(first + output) * shape.depth + k];
        },
        [&](int64_t pixel, float *to) { gatherPatch(image, geometry, group, pixel, to); },
        [&](int64_t pixel, const float *sums) {
          std::transform(sums, sums + shape.columns, &bias.values[first],
                         &result[pixel * geometry.outputs() + first], std::plus());
        });
  }
}

FloatTensor fastConv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                     ThreadPool &pool, const ops::Conv &params) {
  FloatTensor result =
      FloatTensor::zeros(ops::ConvGeometry::of(params, weights.shape).resultShape(image.shape));
  fastConv({image.shape, image.values.data()}, weights, bias, pool, params, result.values.data());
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
