#include "runtime/cpu/row_steps.h"

#include "runtime/cpu/kernels/row_kernels.h"
#include "support/overloaded.h"

#include <utility>

namespace npuvae::cpu {
namespace {

/// Enough to hide the reading of a right operand from main memory, and few enough that a block of
/// attention scores stays small.
constexpr int64_t kRowsPerTask = 16 * kRowGroup;

} // namespace

Rows applySteps(std::span<const Step> steps, const Addresses &addresses, int64_t first, Rows rows,
                float *spare) {
  const Overloaded apply{
      [&](step::Scale scale) { scaleRows(addresses.of<float>(scale.factors), rows); },
      [&](const ops::Pointwise &function) { pointwiseRows(function, rows); },
      [&](step::Softmax) { softmaxRows(rows); },
      [&](const step::Binary &binary) {
        binaryRows(binary.function, addresses.row(binary.other, first), rows);
      },
      [&](step::RoundToBf16 round) { roundRowsToBf16(rows, round.isSplit); },
      [&](step::RoundToBfp16 round) { roundRowsToBfp16(rows, round.isSplit); },
      [&](step::Widen widen) {
        const Rows wide{std::exchange(spare, rows.data), rows.count, widen.channels};
        for (int64_t row = 0; row < rows.count; ++row)
          std::fill(std::copy_n(rows[row], rows.channels, wide[row]), wide[row + 1], 0.0F);
        rows = wide;
      },
      [&](const step::Product &product) {
        const auto &[right, shape] = product.right;
        const Rows result{std::exchange(spare, rows.data), rows.count, shape.columns};
        multiply(rows, addresses.of<float>(right), shape,
                 product.bias ? addresses.of<float>(*product.bias) : nullptr, result);
        rows = result;
      },
  };
  for (const Step &step : steps)
    std::visit(apply, step);
  return rows;
}

Rows readSource(const Source &source, const Addresses &addresses, int64_t first, const Rows &rows,
                float *spare) {
  if (source.enlargement) {
    const auto [block, storedWidth, width, channels, repeats] = *source.enlargement;
    const auto [down, across] = block;
    const int64_t step = repeats ? 0 : channels;
    for (int64_t row = 0; row < rows.count;) {
      const int64_t y = (first + row) / width, x = (first + row) % width;
      const Bf16 *pixel = addresses.row(source.matrix, y / down * storedWidth + x / across) +
                          y % down * across * step;
      const int64_t end = std::min(rows.count, row + width - x);
      for (int64_t column = x % across; row < end; ++row) {
        loadRows(pixel + column * step, rows.slice(row, 1));
        if (++column == across) {
          column = 0;
          pixel += padded(source.matrix.channels);
        }
      }
    }
  } else if (source.matrix.isSplit) {
    for (int64_t row = 0; row < rows.count; ++row) {
      const Bf16 *high = addresses.row(source.matrix, first + row);
      loadRows(high, rows.slice(row, 1));
      binaryRows({ops::BinaryKind::Add}, high + padded(rows.channels), rows.slice(row, 1));
    }
  } else {
    loadRows(addresses.row(source.matrix, first), rows);
  }
  return applySteps(source.steps, addresses, first, rows, spare);
}

void writeMatrix(const Rows &rows, const Addresses &addresses, const Matrix &matrix,
                 int64_t first) {
  if (!matrix.isSplit)
    return storeRows(rows, addresses.row(matrix, first));
  const int64_t width = padded(rows.channels);
  for (int64_t row = 0; row < rows.count; ++row) {
    Bf16 *high = addresses.row(matrix, first + row);
    std::transform(rows[row], rows[row] + width, high, Bf16::from);
    std::transform(rows[row], rows[row] + width, high + width, lowPartOf);
  }
}

Job makeJob(const RowStage &stage, const Addresses &addresses, int /*threads*/) {
  int64_t widest = std::max(stage.source.channels(), stage.result.channels), productsPerRow = 0;
  for (const Step &step : stage.source.steps) {
    if (const auto *product = std::get_if<step::Product>(&step)) {
      widest = std::max(widest, product->right.shape.columns);
      productsPerRow += product->right.shape.size();
    }
  }
  const int64_t half = kRowsPerTask * scratchStride(widest);
  return {.tasks = ceilDiv(stage.result.rows, kRowsPerTask),
          .scratchFloats = 2 * half,
          .cost = stage.result.rows * (productsPerRow + kCostPerValue * widest),
          .run = [&stage, &addresses, half](int64_t task, float *scratch) {
            const int64_t first = task * kRowsPerTask;
            const Rows rows{scratch, std::min(kRowsPerTask, stage.result.rows - first),
                            stage.source.channels()};
            writeMatrix(readSource(stage.source, addresses, first, rows, scratch + half), addresses,
                        stage.result, first);
          }};
}

} // namespace npuvae::cpu
