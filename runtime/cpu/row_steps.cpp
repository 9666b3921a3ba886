#include "runtime/cpu/row_steps.h"

#include "runtime/cpu/kernels/row_kernels.h"
#include "support/overloaded.h"

#include <cmath>
#include <utility>

namespace npuvae::cpu {
namespace {

/// Enough to hide the reading of a right operand from main memory, and few enough that a block of
/// attention scores stays small.
constexpr int64_t kRowsPerTask = 16 * kRowGroup;
static_assert(kRowsPerTask % bf16::kRun == 0);

/// The result takes the place of the rows, which lie in `spare` meanwhile.
Rows multiplyAsBf16(Rows rows, const Packed &right, const float *bias, const Addresses &addresses,
                    float *spare) {
  static constexpr std::array<int64_t, 2> kSameRow{};
  const int64_t sliceStride = roundUp(rows.count, bf16::kRun) * bf16::kSlice;
  auto *left = reinterpret_cast<Bf16 *>(spare);
  rows.channels = right.shape.depth;
  storeSlices(rows, left, sliceStride);
  const Rows result{rows.data, rows.count, right.shape.columns};
  std::vector<bf16::Run> runs;
  for (int64_t row = 0; row < rows.count; row += bf16::kRun)
    runs.push_back({left + row * bf16::kSlice, result[row]});
  bf16::multiply(right.unit, {.runs = runs,
                              .leftStride = bf16::kSlice,
                              .sumsStride = result.stride,
                              .sliceStride = sliceStride,
                              .taps = std::span(kSameRow).first(right.bf16Parts),
                              .right = addresses.of<Bf16>(right.buffer),
                              .shape = right.bf16Shape(),
                              .bias = bias});
  return result;
}

/// Takes the first of the steps if it is of this kind, and neither split nor another function.
template <typename Kind>
const Kind *takeUsual(std::span<const Step> &steps) {
  const Overloaded isUsual{
      [](const step::Scale &) { return true; },
      [](const ops::Pointwise &function) { return function.kind == ops::PointwiseKind::Silu; },
      [](const step::Binary &binary) { return binary.function.kind == ops::BinaryKind::Add; },
      [](const auto &rounding) { return !rounding.isSplit; }};
  const Kind *step = steps.empty() ? nullptr : std::get_if<Kind>(&steps.front());
  if (!step || !isUsual(*step))
    return nullptr;
  steps = steps.subspan(1);
  return step;
}

/// Nothing unless the source is whole slices of a plain matrix, with just those steps.
std::optional<Activation> asActivation(const Source &source, const Addresses &addresses) {
  if (source.enlargement || source.matrix.isSplit || source.matrix.channels % bf16::kSlice != 0)
    return std::nullopt;
  std::span steps = source.steps;
  Activation activation{};
  if (const auto *scale = takeUsual<step::Scale>(steps)) {
    if (!takeUsual<ops::Pointwise>(steps) || !takeUsual<step::RoundToBf16>(steps))
      return std::nullopt;
    activation.factors = addresses.of<float>(scale->factors);
  }
  activation.roundsToBfp16 = takeUsual<step::RoundToBfp16>(steps) != nullptr;
  return steps.empty() ? std::optional(activation) : std::nullopt;
}

} // namespace

Rows applySteps(std::span<const Step> steps, const Addresses &addresses, int64_t first, Rows rows,
                float *spare, int64_t ahead) {
  const Overloaded apply{
      [&](step::Scale scale) { scaleRows(addresses.of<float>(scale.factors), rows); },
      [&](const ops::Pointwise &function) { pointwiseRows(function, rows); },
      [&](const ops::PixelNorm &norm) { normalizeRows(norm, rows); },
      [&](step::Softmax) { softmaxRows(rows); },
      [&](step::Exp) {
        for (int64_t row = 0; row < rows.count; ++row)
          std::transform(rows[row], rows[row] + rows.channels, rows[row],
                         [](float x) { return std::exp(x); });
      },
      [&](const step::Binary &binary) {
        binaryRows(binary.function, addresses.row(binary.other, first), rows, ahead);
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
        const Packed &right = product.right;
        const float *bias = product.bias ? addresses.of<float>(*product.bias) : nullptr;
        if (right.unit != bf16::Unit::None) {
          rows = multiplyAsBf16(rows, right, bias, addresses, spare);
          return;
        }
        const Rows result{std::exchange(spare, rows.data), rows.count, right.shape.columns};
        multiply(rows, addresses.of<float>(right.buffer), right.shape, bias, result);
        rows = result;
      },
  };
  for (const Step &step : steps)
    std::visit(apply, step);
  return rows;
}

Rows readSource(const Source &source, const Addresses &addresses, int64_t first, const Rows &rows,
                float *spare, int64_t ahead) {
  if (const std::optional activation = asActivation(source, addresses);
      activation && rows.channels == source.matrix.channels) {
    activateToRows(addresses.row(source.matrix, first), ahead, *activation, rows);
    return rows;
  }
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
    loadRows(addresses.row(source.matrix, first), rows, ahead);
  }
  return applySteps(source.steps, addresses, first, rows, spare, ahead);
}

void writeMatrix(const Rows &rows, const Addresses &addresses, const Matrix &matrix, int64_t first,
                 int64_t ahead) {
  if (!matrix.isSplit)
    return storeRows(rows, addresses.row(matrix, first), ahead);
  const int64_t width = padded(rows.channels);
  for (int64_t row = 0; row < rows.count; ++row) {
    Bf16 *high = addresses.row(matrix, first + row);
    std::transform(rows[row], rows[row] + width, high, Bf16::from);
    std::transform(rows[row], rows[row] + width, high + width, lowPartOf);
  }
}

void readSourceAsSlices(const Source &source, const Addresses &addresses, int64_t first,
                        const Rows &rows, int64_t ahead, int64_t depth, Bf16 *to,
                        int64_t sliceStride) {
  if (const std::optional activation = asActivation(source, addresses);
      activation && depth == rows.channels)
    return activateToSlices(addresses.row(source.matrix, first), rows.count, depth, ahead,
                            *activation, to, sliceStride);
  Rows values = readSource(source, addresses, first, rows, nullptr, ahead);
  values.channels = depth;
  storeSlices(values, to, sliceStride);
}

void finishRows(std::span<const Step> steps, const Addresses &addresses, int64_t first,
                const Rows &rows, const Matrix &matrix, int64_t ahead) {
  if (std::span rest = steps; !matrix.isSplit && takeUsual<step::RoundToBf16>(rest)) {
    const auto *sum = takeUsual<step::Binary>(rest);
    if ((!sum || takeUsual<step::RoundToBf16>(rest)) && rest.empty())
      return roundAndStoreRows(rows, sum ? addresses.row(sum->other, first) : nullptr,
                               addresses.row(matrix, first), ahead);
  }
  writeMatrix(applySteps(steps, addresses, first, rows, nullptr, ahead), addresses, matrix, first,
              ahead);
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
