// The job that measures a GroupNorm's input and works out a scale and a shift per channel.
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/kernels/row_kernels.h"

#include <cmath>
#include <memory>

namespace npuvae::cpu {
namespace {

constexpr int64_t kRowsPerMomentsTask = 256;
/// Sums stay in fp32 for this many rows, and go on in fp64.
constexpr int64_t kRowsPerRun = 64;

struct Sums {
  double values = 0;
  double squares = 0;
};

void sumGroups(const NormStage &stage, const Addresses &addresses, int64_t task, float *scratch,
               std::span<Sums> groups) {
  const Matrix &input = stage.input;
  const int64_t width = input.channels / stage.norm.groups;
  const int64_t end = std::min((task + 1) * kRowsPerMomentsTask, input.rows);
  const Rows differences{scratch, 2, input.channels};
  std::ranges::fill(groups, Sums{});
  for (int64_t first = task * kRowsPerMomentsTask; first < end; first += kRowsPerRun) {
    const int64_t count = std::min(kRowsPerRun, end - first);
    const Bf16 *firstRow = addresses.row(input, first);
    sumDifferences(firstRow, count, differences);
    for (int64_t group = 0; group < stage.norm.groups; ++group) {
      for (int64_t channel = group * width; channel < (group + 1) * width; ++channel) {
        const double origin = firstRow[channel].toFloat(), sum = differences[0][channel];
        groups[group].values += count * origin + sum;
        groups[group].squares += origin * (count * origin + 2 * sum) + differences[1][channel];
      }
    }
  }
}

/// `partial` is [task][group].
void writeFactors(const NormStage &stage, const Addresses &addresses,
                  std::span<const Sums> partial) {
  const int64_t channels = stage.input.channels, width = channels / stage.norm.groups;
  const float *gamma = addresses.of<float>(stage.gammaAndBeta), *beta = gamma + padded(channels);
  float *scales = addresses.of<float>(stage.factors), *shifts = scales + padded(channels);
  std::fill_n(scales, 2 * padded(channels), 0.0F);
  for (int64_t group = 0; group < stage.norm.groups; ++group) {
    Sums total;
    for (size_t i = group; i < partial.size(); i += stage.norm.groups)
      total = {total.values + partial[i].values, total.squares + partial[i].squares};
    const auto count = static_cast<double>(stage.input.rows * width);
    const double mean = total.values / count;
    const double variance = std::max(total.squares / count - mean * mean, 0.0);
    for (int64_t channel = group * width; channel < (group + 1) * width; ++channel) {
      scales[channel] =
          static_cast<float>(gamma[channel] / std::sqrt(variance + stage.norm.epsilon));
      shifts[channel] = static_cast<float>(beta[channel] - mean * scales[channel]);
    }
  }
}

} // namespace

Job makeJob(const NormStage &stage, const Addresses &addresses, int /*threads*/) {
  const int64_t tasks = ceilDiv(stage.input.rows, kRowsPerMomentsTask), groups = stage.norm.groups;
  const auto partial = std::make_shared<std::vector<Sums>>(tasks * groups);
  return {.tasks = tasks,
          .scratchFloats = 2 * scratchStride(stage.input.channels),
          .cost = kCostPerValue / 4 * stage.input.rows * stage.input.channels,
          .run =
              [&stage, &addresses, partial, groups](int64_t task, float *scratch) {
                sumGroups(stage, addresses, task, scratch,
                          std::span(*partial).subspan(task * groups, groups));
              },
          .finish = [&stage, &addresses, partial] { writeFactors(stage, addresses, *partial); }};
}

} // namespace npuvae::cpu
