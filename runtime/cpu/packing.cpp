// The jobs that prepare the right operands of products.
#include "ops/simd/winograd.h"
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/kernels/row_kernels.h"

namespace npuvae::cpu {
namespace {

void storeAsFloats(const Rows &columns, int64_t firstRow, int64_t firstColumn,
                   const PackedShape &shape, float *packed) {
  const int64_t panel = panelWidth();
  for (int64_t k = 0; k < columns.channels; ++k) {
    float *to = packed + shape.offset(firstRow + k, firstColumn, panel);
    for (int64_t i = 0; i < kLine; ++i)
      to[i] = columns[i][k];
  }
}

void storeAsBf16(const Rows &columns, int64_t firstRow, int64_t firstColumn,
                 const bf16::RightShape &shape, Bf16 *packed) {
  for (int64_t k = 0; k < roundUp(columns.channels, bf16::kSlice); ++k) {
    for (int64_t part = 0; part < shape.taps; ++part) {
      Bf16 *to = packed + shape.offset(firstColumn, part, firstRow + k);
      for (int64_t i = 0; i < kLine; ++i) {
        const float value = k < columns.channels ? columns[i][k] : 0;
        to[2 * i] = part == 0 ? Bf16::from(value) : lowPartOf(value);
      }
    }
  }
}

/// Packs one line of columns over one slab of depth, by way of a row per column.
void packBlock(const PackStage &stage, const Addresses &addresses, int64_t firstRow,
               int64_t firstColumn, float *scratch) {
  const Matrix &matrix = stage.matrix;
  const PackedShape &shape = stage.result.shape;
  const bool isTransposed = stage.transposedRounding.has_value();
  const int64_t storedDepth = isTransposed ? matrix.rows : matrix.channels;
  const int64_t storedColumns = isTransposed ? matrix.channels : matrix.rows;
  const int64_t depthStride = isTransposed ? matrix.stride() : 1;
  const int64_t columnStride = isTransposed ? 1 : matrix.stride();

  const Bf16 *from = addresses.row(matrix, 0) + firstRow * depthStride;
  const auto valueAt = [&](int64_t at) {
    return from[at].toFloat() + (matrix.isSplit ? from[at + padded(matrix.channels)].toFloat() : 0);
  };
  Rows columns{scratch, kLine, std::min(PackedShape::kSlab, storedDepth - firstRow)};
  for (int64_t i = 0; i < kLine; ++i) {
    const int64_t column = firstColumn + i;
    for (int64_t k = 0; k < columns.channels; ++k)
      columns[i][k] = column < storedColumns ? valueAt(k * depthStride + column * columnStride) : 0;
  }
  if (stage.transposedRounding)
    roundRowsToBfp16(columns, stage.transposedRounding->isSplit);

  columns.channels = std::min(PackedShape::kSlab, shape.depth - firstRow);
  const Packed &result = stage.result;
  if (result.unit == bf16::Unit::None)
    storeAsFloats(columns, firstRow, firstColumn, shape, addresses.of<float>(result.buffer));
  else
    storeAsBf16(columns, firstRow, firstColumn, result.bf16Shape(),
                addresses.of<Bf16>(result.buffer));
}

} // namespace

Job makeJob(const PackStage &stage, const Addresses &addresses, int /*threads*/) {
  const PackedShape &shape = stage.result.shape;
  const int64_t lines = ceilDiv(shape.columns, kLine);
  return {.tasks = ceilDiv(shape.depth, PackedShape::kSlab) * lines,
          .scratchFloats = kLine * scratchStride(PackedShape::kSlab),
          .cost = kCostPerValue * shape.size(),
          .run = [&stage, &addresses, lines](int64_t task, float *scratch) {
            packBlock(stage, addresses, task / lines * PackedShape::kSlab, task % lines * kLine,
                      scratch);
          }};
}

Job makeJob(const FilterStage &stage, const Addresses &addresses, int /*threads*/) {
  static constexpr int64_t kChannelsPerTask = Bfp16Block::kValues;
  const PackedShape &shape = stage.result.shape;
  return {.tasks = ceilDiv(shape.depth, kChannelsPerTask),
          .cost = kCostPerValue * winograd::kPoints * shape.size(),
          .run = [&stage, &addresses, &shape](int64_t task, float *) {
            const int64_t first = task * kChannelsPerTask;
            winograd::transformFilters(addresses.of<winograd::BlockLine>(stage.weights),
                                       stage.parts, shape, first,
                                       std::min(kChannelsPerTask, shape.depth - first),
                                       addresses.of<float>(stage.result.buffer));
          }};
}

} // namespace npuvae::cpu
